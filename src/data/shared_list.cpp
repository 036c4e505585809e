#include "data/shared_list.hpp"

#include "data/text/fields.hpp"

namespace lgm {

const LevelNames::Lookup& LevelNames::lookup() const {
  static const Lookup kOfNone;
  if (empty()) return kOfNone;
  std::call_once(lookup_->is_made, [&] {
    for (Index place = 0; const std::string& name : all()) {
      lookup_->places.insert(name, place++);
      if (is_missing(name)) lookup_->like_missing.push_back(name);
    }
  });
  return *lookup_;
}

}  // namespace lgm
