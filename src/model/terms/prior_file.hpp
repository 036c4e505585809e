#pragma once

#include "core/record.hpp"

namespace lgm {

/// The normal prior that --prior gives to some coefficients.
struct GivenPrior {
  std::vector<Index> columns;
  Vector mean;
  Matrix lower;  ///< The Cholesky factor of their covariance.

  /// `names` are those of all the columns.
  static GivenPrior read(const std::string& path, const Strings& names);
  [[nodiscard]] Record save() const;
  static GivenPrior load(const Record& record);
};

}  // namespace lgm
