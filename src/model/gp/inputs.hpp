#pragma once

#include "data/columns.hpp"
#include "data/schema.hpp"

namespace lgm {

/// The space that a kernel sees. A numeric column is one dimension. A categorical column has one for each level, and
/// one more for any level that training never saw, scaled so that two levels lie at distance 1.
class Inputs {
 public:
  struct Feature {
    const Column* column;
    Index index;  ///< In the schema.
    Index first;  ///< Its first dimension.
    Index width;
  };

  explicit Inputs(const Schema& schema);

  [[nodiscard]] Index dimensions() const { return dimensions_; }
  [[nodiscard]] const std::vector<Feature>& features() const { return features_; }
  [[nodiscard]] Strings names() const;
  /// The unit in which the model sees the target.
  [[nodiscard]] double target_scale() const { return target_scale_; }
  /// For each dimension, the spread of the training inputs.
  [[nodiscard]] Vector spreads() const;

  void fill(const Rows& rows, Matrix& out) const;
  /// Converts numeric dimensions to the data's own units, and a level's dimension to a 0-to-1 indicator.
  [[nodiscard]] Matrix in_units(Matrix points) const;
  /// Points from a CSV file that has the features' columns, in the data's own units.
  [[nodiscard]] Matrix read(const std::string& path) const;

 private:
  std::vector<Feature> features_;
  Index dimensions_ = 0;
  double target_scale_;
};

}  // namespace lgm
