#pragma once

#include <functional>
#include "core/types.hpp"

namespace lgm {

/// The languages that libstemmer knows. There are none if lgm was built without it.
Strings stemmer_names();

/// A function that cuts a word to its stem. It is for one thread.
std::function<void(std::string& word)> make_stemmer(const std::string& language);

}  // namespace lgm
