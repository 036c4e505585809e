#pragma once

#include "model/gp/kernel.hpp"

namespace lgm {

/// A kernel matrix between two sets of points, and the gradient through it. It is a workspace: one to a thread.
template <class Real>
class Gram {
 public:
  using ColumnSource = std::function<const Real*(Index column)>;

  /// `backward` needs `for_gradient`.
  Gram(const Kernel& kernel, ConstSpan parameters, bool for_gradient);

  /// k(x_i, z_j), and in one more column k(x_i, x_i). It lasts until the next call.
  const MatrixOf<Real>& forward(const Matrix& x, const Matrix& z);

  /// Given the gradient in each entry of that matrix, adds the gradients in the log parameters and in z.
  void backward(const ColumnSource& d_column, Span d_parameters, const MatrixRef& d_z);
  void backward(const MatrixOf<Real>& d_gram, Span d_parameters, const MatrixRef& d_z) {
    backward([&](Index j) { return &d_gram(0, j); }, d_parameters, d_z);
  }

 private:
  /// One set of points in one factor's coordinates. A last column of ones makes products give row sums too.
  struct Embedded {
    Matrix u;
    MatrixOf<Real> rounded_u;
    Matrix phase;  ///< Only a periodic factor has it.
    Matrix d_u;
  };
  struct FactorWork {
    Embedded x;
    Embedded z;
    MatrixOf<Real> value;
    MatrixOf<Real> slope;  ///< `backward` multiplies it by the gradient in `value`.
    VectorOf<Real> d_value;
  };

  void embed(const Kernel::Factor& factor, const Matrix& points, const Matrix& z, Embedded& out) const;
  void factor_column(Index f, Index j, Real variance, Real* value);
  void sum_of_products(Index j);
  void backward_column(const Real* d_column, Index j, Span d_parameters);
  void backward_factor(Index f);
  void backward_embedding(const Kernel::Factor& factor, const Embedded& points, Span d_parameters,
                          MatrixRef* d_points) const;
  /// `scratch_` = scale times the product of a term's factors in column j, but for `left_out`.
  void term_product(Index term, Index j, Index left_out, double scale);
  /// Whether the kernel has only one factor, which is then computed in place.
  [[nodiscard]] bool is_simple() const { return work_.size() == 1; }
  [[nodiscard]] Index slot(Index j) const { return for_gradient_ ? j : 0; }

  const Kernel& kernel_;
  Vector values_;  ///< exp(parameters)
  bool for_gradient_;
  std::vector<FactorWork> work_;
  VectorOf<Real> scratch_;
  MatrixOf<Real> gram_;
};

}  // namespace lgm
