#include "model/gp/gram.hpp"

#include <numbers>

#include "core/linalg.hpp"

namespace lgm {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// out_i = sum_d term(u_id, z_d). Differences are taken one by one, since |u|^2 - 2 u.z + |z|^2 would cancel.
template <class Term>
void sum_over_dimensions(const Matrix& u, const Matrix& z, Index j, double* out, Term term) {
  const Index rows = u.rows();
  const Index dimensions = u.cols() - 1;
  std::fill_n(out, rows, 0.0);
  Index d = 0;
  for (; d + 4 <= dimensions; d += 4) {
    simd::each(rows, [=, x = &u(0, d), a = z(j, d), b = z(j, d + 1), c = z(j, d + 2), e = z(j, d + 3)](Index i) {
      out[i] += term(x[i], a) + term(x[i + rows], b) + term(x[i + 2 * rows], c) + term(x[i + 3 * rows], e);
    });
  }
  for (; d < dimensions; ++d) simd::each(rows, [=, x = &u(0, d), a = z(j, d)](Index i) { out[i] += term(x[i], a); });
}

}  // namespace

Gram::Gram(const Kernel& kernel, ConstSpan parameters, bool for_gradient)
    : kernel_(kernel),
      values_(as_vector(parameters).array().exp()),
      for_gradient_(for_gradient),
      work_(kernel.factors.size()) {}

void Gram::embed(const Kernel::Factor& factor, const Matrix& points, const Matrix& z, Embedded& out) const {
  Index dimensions = 0;
  for (const Inputs::Feature& feature : factor.features) dimensions += factor.is_periodic() ? 2 : feature.width;
  out.u.resize(points.rows(), dimensions + 1);
  out.u.col(dimensions).setOnes();
  if (factor.is_periodic()) out.phase.resize(points.rows(), std::ssize(factor.features));
  Index next = 0;
  for (Index k = 0; k < std::ssize(factor.features); ++k) {
    const Inputs::Feature& feature = factor.features[k];
    const double inverse = 1 / values_[factor.lengthscale(k)];
    for (Index d = feature.first; d < feature.first + feature.width; ++d) {
      // A stationary kernel is free to measure from a point nearby, which keeps the digits of large inputs.
      const auto shifted = points.col(d).array() - (factor.kind->profile != nullptr ? z(0, d) : 0);
      if (factor.is_periodic()) {
        out.phase.col(k) = shifted * (kTurn / values_[factor.period(k)]);
        out.u.col(next++) = out.phase.col(k).array().cos() * inverse;
        out.u.col(next++) = out.phase.col(k).array().sin() * inverse;
      } else {
        out.u.col(next++) = shifted * inverse;
      }
    }
  }
}

void Gram::factor_column(Index f, Index j) {
  FactorWork& work = work_[f];
  const auto profile = kernel_.factors[f].kind->profile;
  const auto rows = static_cast<std::size_t>(gram_.rows());
  auto value = work.value.col(slot(j));
  auto slope = work.slope.col(slot(j));
  const bool is_diagonal = j == work.z.u.rows();
  if (profile == nullptr) {
    slope.setOnes();
    if (is_diagonal) {
      value = work.x.u.leftCols(work.x.u.cols() - 1).rowwise().squaredNorm();
    } else {
      sum_over_dimensions(work.x.u, work.z.u, j, value.data(), [](double a, double b) { return a * b; });
    }
  } else if (is_diagonal) {
    value.setOnes();
    slope.setZero();
  } else {
    sum_over_dimensions(work.x.u, work.z.u, j, value.data(), [](double a, double b) { return square(a - b); });
    profile({value.data(), rows}, {slope.data(), rows});
  }
}

void Gram::term_product(Index term, Index j, Index left_out, double scale) {
  std::fill_n(scratch_.data(), scratch_.size(), scale);
  for (const Index f : kernel_.terms[term]) {
    if (f == left_out) continue;
    simd::each(scratch_.size(),
               [out = scratch_.data(), value = &work_[f].value(0, slot(j))](Index i) { out[i] *= value[i]; });
  }
}

Matrix& Gram::forward(const Matrix& x, const Matrix& z) {
  const Index rows = x.rows();
  gram_.resize(rows, z.rows() + 1);
  scratch_.resize(rows);
  for (std::size_t f = 0; f < work_.size(); ++f) {
    embed(kernel_.factors[f], x, z, work_[f].x);
    embed(kernel_.factors[f], z, z, work_[f].z);
    work_[f].value.resize(rows, slot(z.rows()) + 1);
    work_[f].slope.resize(rows, slot(z.rows()) + 1);
  }
  for (Index j = 0; j < gram_.cols(); ++j) {  // A column at a time stays in the first-level cache.
    for (Index f = 0; f < std::ssize(work_); ++f) factor_column(f, j);
    std::fill_n(&gram_(0, j), rows, 0.0);
    for (Index term = 0; term < std::ssize(kernel_.terms); ++term) {
      const Index first = kernel_.terms[term][0];
      term_product(term, j, first, values_[term]);
      simd::each(rows, [out = &gram_(0, j), rest = scratch_.data(), value = &work_[first].value(0, slot(j))](Index i) {
        out[i] += rest[i] * value[i];
      });
    }
  }
  return gram_;
}

void Gram::backward_column(const double* d_column, Index j, Span d_parameters) {
  const Index rows = gram_.rows();
  for (FactorWork& work : work_) work.d_value.setZero(rows);
  for (Index term = 0; term < std::ssize(kernel_.terms); ++term) {
    for (const Index f : kernel_.terms[term]) {
      term_product(term, j, f, values_[term]);
      const double* rest = scratch_.data();
      simd::each(rows, [=, out = work_[f].d_value.data()](Index i) { out[i] += d_column[i] * rest[i]; });
      if (f != kernel_.terms[term][0]) continue;
      const double* value = &work_[f].value(0, j);
      d_parameters[term] += simd::sum(rows, [=](Index i) { return d_column[i] * rest[i] * value[i]; });
    }
  }
  for (FactorWork& work : work_) {
    simd::each(rows, [slope = &work.slope(0, j), d_value = work.d_value.data()](Index i) { slope[i] *= d_value[i]; });
  }
}

void Gram::backward_factor(Index f) {
  FactorWork& work = work_[f];
  const Index count = work.z.u.rows();
  const Index last = work.x.u.cols() - 1;
  work.x.d_u.resizeLike(work.x.u);
  work.z.d_u.resizeLike(work.z.u);
  multiply(work.slope.leftCols(count), Op::plain, work.z.u, Op::plain, work.x.d_u);
  multiply(work.slope.leftCols(count), Op::transposed, work.x.u, Op::plain, work.z.d_u);
  if (kernel_.factors[f].kind->profile == nullptr) {
    work.x.d_u += (2 * work.slope.col(count)).asDiagonal() * work.x.u;
    return;
  }
  // dk / du = slope (u' - u)
  for (Embedded* side : {&work.x, &work.z}) {
    side->d_u.leftCols(last) -= side->d_u.col(last).asDiagonal() * side->u.leftCols(last);
  }
}

void Gram::backward_embedding(const Kernel::Factor& factor, const Embedded& points, Span d_parameters,
                              MatrixRef* d_points) const {
  Index next = 0;
  for (Index k = 0; k < std::ssize(factor.features); ++k) {
    const Inputs::Feature& feature = factor.features[k];
    const Index width = factor.is_periodic() ? 2 : feature.width;
    const auto u = points.u.middleCols(next, width);
    const auto d_u = points.d_u.middleCols(next, width);
    next += width;
    d_parameters[factor.lengthscale(k)] -= u.cwiseProduct(d_u).sum();
    if (factor.is_periodic()) {
      const auto d_phase = d_u.col(1).cwiseProduct(u.col(0)) - d_u.col(0).cwiseProduct(u.col(1));
      d_parameters[factor.period(k)] -= d_phase.dot(points.phase.col(k));
      if (d_points != nullptr) d_points->col(feature.first) += d_phase * (kTurn / values_[factor.period(k)]);
    } else if (d_points != nullptr) {
      d_points->middleCols(feature.first, width) += d_u / values_[factor.lengthscale(k)];
    }
  }
}

void Gram::backward(const Matrix& d_gram, Span d_parameters, MatrixRef d_z) {
  for (Index j = 0; j < gram_.cols(); ++j) backward_column(&d_gram(0, j), j, d_parameters);
  for (Index f = 0; f < std::ssize(work_); ++f) {
    backward_factor(f);
    backward_embedding(kernel_.factors[f], work_[f].x, d_parameters, nullptr);
    backward_embedding(kernel_.factors[f], work_[f].z, d_parameters, &d_z);
  }
}

}  // namespace lgm
