#pragma once

#include <map>
#include "data/formats/source.hpp"

namespace lgm {

/// The orders of categories that the user has chosen: in the file of --level-order, or by the types of a table's
/// columns.
class LevelOrders {
 public:
  /// `path` may be empty. `source` must outlast this.
  LevelOrders(const std::string& path, const Source& source);

  /// The fields that the file names. They hold categories, even if those are numbers.
  [[nodiscard]] std::vector<Index> listed_fields() const;
  /// Gives each column its chosen order as its `levels`, where `choose_levels` finds it.
  [[nodiscard]] Schema applied_to(Schema schema) const;

 private:
  const Source& source_;
  std::map<Index, Strings> listed_;
};

}  // namespace lgm
