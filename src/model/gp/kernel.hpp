#pragma once

#include "loss/observation.hpp"
#include "model/gp/inputs.hpp"
#include "model/gp/kernel_expression.hpp"

namespace lgm {

/// A kernel expression bound to the data's columns: k = sum over terms of variance * product of factors.
/// Its parameters are logarithms: each term's variance, then each factor's lengthscales and periods, one a column.
struct Kernel {
  struct Factor {
    const KernelKind* kind;
    std::vector<Inputs::Feature> features;
    Index first;  ///< Its first parameter.
    double given_period;

    [[nodiscard]] bool is_periodic() const { return kind->embedding == Embedding::circular; }
    [[nodiscard]] Index lengthscale(Index k) const { return first + k; }
    [[nodiscard]] Index period(Index k) const { return first + std::ssize(features) + k; }
  };

  Kernel(const std::string& text, const Inputs& inputs);
  void require_all_used(const Inputs& inputs) const;

  /// `x` and `y` are a sample of inputs and targets, in which to look for periods. `unit` is the variance of f.
  [[nodiscard]] Vector start(const Spec& spec, double unit, const Matrix& x, const Vector& y) const;
  [[nodiscard]] ParameterBounds bounds(ConstSpan parameters, double unit) const;
  /// For each input dimension, the shortest distance over which the kernel changes much, at most its spread.
  [[nodiscard]] Vector resolution(ConstSpan parameters, const Inputs& inputs) const;
  [[nodiscard]] double total_variance(ConstSpan parameters) const;
  /// `sd_unit` turns an sd of f into the data's own units.
  [[nodiscard]] std::vector<Hyperparameter> hyperparameters(ConstSpan parameters, double sd_unit) const;

  std::vector<Factor> factors;
  std::vector<std::vector<Index>> terms;
  Index size;
};

}  // namespace lgm
