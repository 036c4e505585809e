#pragma once

#include "core/spec.hpp"
#include "data/schema.hpp"

namespace lgm {

/// The increasing map from a target y to the z that the likelihood sees: a transform, and the standardisation.
///
///   none, log, log1p:  z = (g(y) - centre) / scale
///   asinh:             z = asinh((u - location) / width) / asinh(1 / width),  u = (y - mean) / sd
///
/// The divisor keeps z of order 1 at any width. The parameters of asinh are the location and log width.
class Warp {
 public:
  Warp(Transform transform, const Column& target, ConstSpan parameters);
  static Index parameter_count(Transform transform) { return transform == Transform::asinh ? 2 : 0; }

  struct Image {
    double z;
    double penalty;  ///< -log(dz/dy), less log_scale(): what the change of variable adds to a loss.
  };
  [[nodiscard]] Image forward(double y) const;
  [[nodiscard]] double inverse(double z) const;
  /// Added to a loss, it gives the density in the target's own units.
  [[nodiscard]] double log_scale() const;

  /// Adds one row's gradient of loss + penalty in the parameters, given d loss / dz.
  void add_gradient(double y, double d_z, double weight, Span gradient) const;

  struct Moments {
    double mean;
    double sd;
  };
  /// The moments of y, given those of z. Under a transform they exist only for a gaussian z; otherwise they are NaN.
  [[nodiscard]] Moments moments(double z_mean, double z_variance, bool is_gaussian) const;
  /// Undoes the standardisation alone: the latent function on the scale of g(y).
  [[nodiscard]] Moments latent(double mean, double variance) const;

  /// The location and width of asinh in the target's own units.
  [[nodiscard]] Moments asinh_in_units() const { return {centre_ + scale_ * location_, scale_ * width_}; }

 private:
  Transform kind_;
  double centre_;
  double scale_;
  double location_ = 0;
  double width_ = 1;
  double gain_ = 1;
};

}  // namespace lgm
