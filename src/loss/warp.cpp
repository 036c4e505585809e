#include "loss/warp.hpp"

#include <cmath>

namespace lgm {

Warp::Warp(Transform transform, const Column& target, ConstSpan parameters)
    : kind_(transform), centre_(target.centre), scale_(target.scale) {
  if (transform != Transform::asinh) return;
  centre_ = target.mean;
  scale_ = target.sd > 0 ? target.sd : 1;
  location_ = parameters[0];
  width_ = std::exp(parameters[1]);
  gain_ = 1 / std::asinh(1 / width_);
}

Warp::Image Warp::forward(double y) const {
  if (kind_ == Transform::none) return {(y - centre_) / scale_, 0};
  if (kind_ == Transform::asinh) {
    const double w = ((y - centre_) / scale_ - location_) / width_;
    return {gain_ * std::asinh(w), std::log(width_ / gain_ * std::sqrt(1 + w * w))};
  }
  const double logarithm = kind_ == Transform::log ? std::log(y) : std::log1p(y);
  return {(logarithm - centre_) / scale_, logarithm};
}

double Warp::inverse(double z) const {
  if (kind_ == Transform::asinh) return centre_ + scale_ * (location_ + width_ * std::sinh(z / gain_));
  const double unscaled = centre_ + scale_ * z;
  if (kind_ == Transform::none) return unscaled;
  return kind_ == Transform::log ? std::exp(unscaled) : std::expm1(unscaled);
}

double Warp::log_scale() const { return std::log(scale_); }

void Warp::add_gradient(double y, double d_z, double weight, Span gradient) const {
  const double w = ((y - centre_) / scale_ - location_) / width_;
  const double hypotenuse = std::sqrt(1 + w * w);
  const double d_w = d_z * gain_ / hypotenuse + w / square(hypotenuse);
  const double d_log_gain = gain_ / std::sqrt(1 + square(width_));  // In log width.
  gradient[0] -= weight * d_w / width_;
  gradient[1] += weight * (1 - d_w * w + (d_z * gain_ * std::asinh(w) - 1) * d_log_gain);
}

Warp::Moments Warp::latent(double mean, double variance) const {
  if (kind_ == Transform::asinh) return {mean / gain_, std::sqrt(variance) / gain_};
  return {centre_ + scale_ * mean, scale_ * std::sqrt(variance)};
}

Warp::Moments Warp::moments(double z_mean, double z_variance, bool is_gaussian) const {
  const Moments g = latent(z_mean, z_variance);
  if (kind_ == Transform::none) return g;
  if (!is_gaussian) return {kNaN, kNaN};
  const double variance = square(g.sd);
  if (kind_ == Transform::asinh) {
    const Moments units = asinh_in_units();
    const double spread = std::expm1(variance) * (std::exp(variance) * std::cosh(2 * g.mean) + 1) / 2;
    return {units.mean + units.sd * std::exp(variance / 2) * std::sinh(g.mean), units.sd * std::sqrt(spread)};
  }
  const double mean = std::exp(g.mean + variance / 2);
  return {kind_ == Transform::log ? mean : mean - 1, mean * std::sqrt(std::expm1(variance))};
}

}  // namespace lgm
