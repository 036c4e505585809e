#include "optimize/batch_step.hpp"

#include "core/linalg.hpp"
#include "core/simd.hpp"

namespace lgm {
namespace {

constexpr double kThetaStep = 0.14;   // In units of each hyperparameter's scale.
constexpr double kLocalShare = 0.25;  // Of that step, for one whose gradient comes from few rows of a batch.
constexpr double kMeanStep = 8;       // In units of the batch's share of the rows.
constexpr double kRootStep = 0.15;
constexpr double kMemory = 0.9;  // Of both moments.

/// With CC' the Hessian in the mean, R = C^-T S. Then |S|^2 is the sum over the rows of their share of variance that
/// comes from V, so entries of S have the natural size sqrt(rows) / M whatever the data.
void step_root(Walker& walker, const Evaluation& at, const Matrix& inverse_factor, double eta, double rate) {
  Matrix& root = walker.point.root;
  Matrix gradient = at.curvature;
  gradient.diagonal().array() += 1 / eta;
  multiply_triangular(Side::right, root, Triangle::upper, Op::plain, gradient);
  gradient.diagonal() -= (eta * root.diagonal()).cwiseInverse();
  multiply_into_triangle(inverse_factor, Op::plain, Triangle::upper, gradient);
  gradient.triangularView<Eigen::StrictlyLower>().setZero();
  Matrix change = walker.of_root.direction(gradient, walker.steps);
  multiply_into_triangle(inverse_factor, Op::transposed, Triangle::upper, change);
  const Vector floor = root.diagonal() / 2;
  root += rate * kRootStep * std::sqrt(at.rows) / static_cast<double>(root.rows()) * change;
  root.diagonal() = root.diagonal().cwiseMax(floor);
}

}  // namespace

Matrix Moments::direction(const Matrix& gradient, Index count) {
  if (count == 1) first = second = Matrix::Zero(gradient.rows(), gradient.cols());
  const double share = (1 - kMemory) / (1 - std::pow(kMemory, count));
  Matrix result(gradient.rows(), gradient.cols());
  simd::each(gradient.size(),
             [=, g = gradient.data(), m = first.data(), v = second.data(), out = result.data()](Index i) {
               m[i] += share * (g[i] - m[i]);
               v[i] += share * (square(g[i]) - v[i]);
               out[i] = -m[i] / (std::sqrt(v[i]) + 1e-8);
             });
  return result;
}

Walker Walker::from(Point start, const Evaluation& at, double eta) {
  Walker walker{std::move(start), at.curvature_in_mean()};
  walker.hessian.diagonal().array() += 1 / eta;
  Matrix& root = walker.point.root;
  root = upper_root(std::move(root));
  root = root * root.diagonal().cwiseSign().eval().asDiagonal();
  return walker;
}

double Walker::step(const Problem& problem, const Batch& batch, double rate, const Landscape& landscape) {
  const bool is_direct = is_predictive(problem.loss.objective);
  const double prior = 1 / problem.eta;
  const Evaluation at = landscape.evaluate({problem.loss, {true, is_direct, true}, problem.rows, batch, prior}, point);
  if (!at.is_finite()) return kInfinity;
  ++steps;

  // The batch's own curvature enters with the weight of its gradient, so no step overshoots it.
  const double settled = rate * std::min(0.5, kMeanStep * static_cast<double>(batch.rows) / at.rows);
  const double share = std::max(settled, std::min(rate, 4 / static_cast<double>(steps + (is_direct ? 24 : 8))));
  Matrix blend = (1 - share) * hessian + share * at.curvature_in_mean();
  blend.diagonal().array() += share * prior;
  if (auto factor = cholesky(blend)) {
    hessian = std::move(blend);
    point.mean -= share * solve_from_cholesky(*factor, at.gradient + prior * point.mean);
    const Matrix inverse = invert_lower(std::move(*factor));
    if (is_direct) {
      step_root(*this, at, inverse, problem.eta, rate);
    } else {
      point.root = std::sqrt(prior) * inverse.transpose();
    }
  }

  Freedom freedom = landscape.freedom(point.theta, problem.loss.objective);
  freedom.scale.tail(freedom.local) *= kLocalShare;
  const Vector direction = of_theta.direction(at.theta_gradient.cwiseProduct(freedom.scale), steps);
  const Vector theta = freedom.clip(point.theta + rate * kThetaStep * freedom.scale.cwiseProduct(direction));
  point.mean = landscape.moved(point, theta).mean;
  point.theta = theta;
  return at.loss;
}

Record Walker::save() const {
  Record record;
  record.set_group("point", point.save()).set_matrix("hessian", hessian).set("steps", steps);
  record.set_matrix("theta_first", of_theta.first).set_matrix("theta_second", of_theta.second);
  record.set_matrix("root_first", of_root.first).set_matrix("root_second", of_root.second);
  return record;
}

Walker Walker::load(const Record& record) {
  return {Point::load(record.group("point")),
          record.matrix("hessian"),
          {record.matrix("theta_first"), record.matrix("theta_second")},
          {record.matrix("root_first"), record.matrix("root_second")},
          record.integer("steps")};
}

}  // namespace lgm
