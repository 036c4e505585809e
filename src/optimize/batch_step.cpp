#include "optimize/batch_step.hpp"

#include "core/linalg.hpp"
#include "core/simd.hpp"

namespace lgm {
double knob(const char* name, double usual) { const char* v = std::getenv(name); return v ? std::atof(v) : usual; }
namespace {

const double kThetaStep = knob("LR", 0.14);  // In units of each hyperparameter's scale.
const double kMeanStep = knob("RHO", 8);
const double kRootStep = knob("RR", 0.15);
const double kFirstMemory = knob("B1", 0.9);
const double kSecondMemory = knob("B2", 0.9);

const Matrix& curvature_in_mean(const Evaluation& at) {
  return at.mean_curvature.size() > 0 ? at.mean_curvature : at.curvature;
}

/// With CC' the Hessian in the mean, R = C^-T S. Then |S|^2 is the sum over the rows of their share of variance that
/// comes from V, so entries of S have the natural size sqrt(rows) / M whatever the data.
void step_root(Walker& walker, const Evaluation& at, const Matrix& inverse_factor, double eta, double rate) {
  Matrix& root = walker.point.root;
  Matrix gradient = at.curvature;
  gradient.diagonal().array() += 1 / eta;
  multiply_triangular(Side::right, root, Triangle::upper, Op::plain, gradient);
  gradient.diagonal() -= (eta * root.diagonal()).cwiseInverse();
  multiply_triangular(Side::left, inverse_factor, Triangle::lower, Op::plain, gradient);
  gradient.triangularView<Eigen::StrictlyLower>().setZero();
  Matrix change = walker.of_root.direction(gradient, walker.steps);
  multiply_triangular(Side::left, inverse_factor, Triangle::lower, Op::transposed, change);
  const Vector floor = root.diagonal() / 2;
  root += rate * kRootStep * std::sqrt(at.rows) / static_cast<double>(root.rows()) * change;
  root.diagonal() = root.diagonal().cwiseMax(floor);
}

}  // namespace

Matrix Moments::direction(const Matrix& gradient, Index count) {
  if (count == 1) first = second = Matrix::Zero(gradient.rows(), gradient.cols());
  const double first_share = (1 - kFirstMemory) / (1 - std::pow(kFirstMemory, count));
  const double second_share = (1 - kSecondMemory) / (1 - std::pow(kSecondMemory, count));
  Matrix result(gradient.rows(), gradient.cols());
  simd::each(gradient.size(), [=, g = gradient.data(), m = first.data(), v = second.data(), out = result.data()](Index i) {
    m[i] += first_share * (g[i] - m[i]);
    v[i] += second_share * (square(g[i]) - v[i]);
    out[i] = -m[i] / (std::sqrt(v[i]) + 1e-8);
  });
  return result;
}

Walker Walker::from(Point start, const Evaluation& at, double eta) {
  Walker walker{std::move(start), curvature_in_mean(at)};
  walker.hessian.diagonal().array() += 1 / eta;
  Matrix& root = walker.point.root;
  root = upper_root(std::move(root));
  root = root * root.diagonal().cwiseSign().eval().asDiagonal();
  return walker;
}

double Walker::step(const Problem& problem, const Batch& batch, double rate, const Landscape& landscape) {
  const bool is_direct = is_predictive(problem.loss.objective);
  const double prior = 1 / problem.eta;
  const bool carry = knob("CARRY", 1) > 0;
  const Evaluation at = landscape.evaluate({problem.loss, {true, is_direct, true}, problem.rows, batch, carry ? prior : 0}, point);
  if (!at.is_finite()) return kInfinity;
  ++steps;

  // The batch's own curvature enters with the weight of its gradient, so no step overshoots it.
  const double share = std::min(1.0, std::max(rate * std::min(0.5, kMeanStep * static_cast<double>(batch.rows) / at.rows), knob("RK", 4) / static_cast<double>(steps + 8 + (is_direct ? 16 : 0))));
  Matrix blend = (1 - share) * hessian + share * curvature_in_mean(at);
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
  const Index nz = point.size() * static_cast<Index>((point.theta.size()) / point.size());
  freedom.scale.tail(nz) *= knob("ZS", 0.25);
  const Vector direction = of_theta.direction(at.theta_gradient.cwiseProduct(freedom.scale), steps);
  const Vector theta = freedom.clip(point.theta + rate * kThetaStep * freedom.scale.cwiseProduct(direction));
  if (carry) point.mean = landscape.moved(point, theta).mean;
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
