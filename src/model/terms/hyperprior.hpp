#pragma once

#include <functional>
#include <string>

namespace lgm {

/// One value of --hyperprior, such as "random_sd[school] ~ half-cauchy(5)".
struct Hyperprior {
  static Hyperprior parse(const std::string& text);

  std::string component;
  std::function<double(double)> log_density;  ///< Up to a constant.
  double least;                               ///< The ends of its support.
  double most;
};

}  // namespace lgm
