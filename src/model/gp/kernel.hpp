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
    bool shares_lengthscale;

    [[nodiscard]] bool is_periodic() const { return kind->embedding == Embedding::circular; }
    [[nodiscard]] Index lengthscales() const { return shares_lengthscale ? 1 : std::ssize(features); }
    [[nodiscard]] Index lengthscale(Index k) const { return first + (shares_lengthscale ? 0 : k); }
    [[nodiscard]] Index period(Index k) const { return first + lengthscales() + k; }
  };

  /// One parameter, with what the expression says of it. All values are in the model's units.
  struct Parameter {
    enum class Kind { variance, lengthscale, period };
    Kind kind;
    double spread = 1;  ///< The spread of the inputs that a lengthscale or a period measures.
    std::optional<double> start;
    std::optional<double> least;
    std::optional<double> most;
    bool is_fixed = false;
  };

  Kernel(const std::string& text, const Inputs& inputs);
  void require_all_used(const Inputs& inputs) const;

  /// `x` and `y` are a sample of inputs and targets, in which to look for periods. `unit` is the variance of f.
  [[nodiscard]] Vector start(const Spec& spec, double unit, const Matrix& x, const Vector& y) const;
  /// A smooth function without noise has its optimum at a huge variance and long lengthscales, which `is_wide` allows.
  [[nodiscard]] ParameterBounds bounds(ConstSpan parameters, double unit, bool is_wide = false) const;
  /// For each column or term that is all but switched off, the parameters with that one switched on again.
  [[nodiscard]] std::vector<Vector> revivals(ConstSpan parameters, double unit) const;
  /// For each input dimension, the shortest distance over which the kernel changes much, at most its spread.
  [[nodiscard]] Vector resolution(ConstSpan parameters, const Inputs& inputs) const;
  [[nodiscard]] double total_variance(ConstSpan parameters) const;
  /// A kind that occurs twice is numbered, as in rbf#2.
  [[nodiscard]] Strings factor_labels() const;
  [[nodiscard]] Strings term_labels() const;
  /// `sd_unit` turns an sd of f into the data's own units. `sources` receives the parameter behind each.
  [[nodiscard]] std::vector<Hyperparameter> hyperparameters(ConstSpan parameters, double sd_unit,
                                                            std::vector<Index>* sources = nullptr) const;

  std::vector<Factor> factors;
  std::vector<std::vector<Index>> terms;
  std::vector<Parameter> layout;
  Index size;
};

}  // namespace lgm
