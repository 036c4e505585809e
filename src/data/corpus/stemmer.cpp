#include "data/corpus/stemmer.hpp"

#ifdef LGM_HAS_STEMMER
#include <libstemmer.h>
#endif

#include <memory>

#include "core/error.hpp"

namespace lgm {

Strings stemmer_names() {
  Strings names;
#ifdef LGM_HAS_STEMMER
  for (const char** name = sb_stemmer_list(); *name != nullptr; ++name) names.emplace_back(*name);
#endif
  return names;
}

std::function<void(std::string&)> make_stemmer(const std::string& language) {
#ifdef LGM_HAS_STEMMER
  if (const std::shared_ptr<sb_stemmer> stemmer{sb_stemmer_new(language.c_str(), "UTF_8"), sb_stemmer_delete}) {
    return [stemmer](std::string& word) {
      const sb_symbol* stem = sb_stemmer_stem(stemmer.get(), reinterpret_cast<const sb_symbol*>(word.data()),
                                              static_cast<int>(word.size()));
      if (stem == nullptr) throw std::bad_alloc();
      if (const int length = sb_stemmer_length(stemmer.get()); length > 0) word.assign(stem, stem + length);
    };
  }
#endif
  refuse_option("stem", "is {}, but this lgm was built without a libstemmer that knows it.", language);
}

}  // namespace lgm
