#pragma once

#include <algorithm>

#include "data/text/segments.hpp"

namespace lgm {

/// The words of one line, which spaces or tabs separate, up to a # that starts a comment.
class LineWords {
 public:
  /// Takes the line off the front of `text`.
  explicit LineWords(std::string_view& text) : rest_(text.substr(0, record_length(text, false))) {
    text.remove_prefix(rest_.size());
    rest_ = rest_.substr(0, rest_.find('#'));
  }

  /// Empty at the end.
  std::string_view next() {
    const auto is_space = [](unsigned char c) { return c <= ' '; };
    const auto* first = std::ranges::find_if_not(rest_, is_space);
    const auto* end = std::find_if(first, rest_.end(), is_space);
    rest_ = {end, rest_.end()};
    return {first, end};
  }

 private:
  std::string_view rest_;
};

}  // namespace lgm
