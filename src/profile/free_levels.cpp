#include "profile/free_levels.hpp"

#include <Eigen/Cholesky>

#include "loss/quadrature.hpp"
#include "model/terms/design_panel.hpp"
#include "model/terms/linear_predictor.hpp"

namespace lgm {
namespace {

using LevelMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, 0, kMostFreeEffects, kMostFreeEffects>;

/// The nodes along each axis, where e moves f by at most `reach` of the scale on which the likelihood bends.
Index nodes_for(double reach, Index effects) {
  constexpr std::array<double, kMostFreeEffects> kMostNodePairs{15, 5, 3};
  const double pairs = effects == 1 ? 2 + reach + 1.75 * square(reach) : 1.2 + reach + square(reach);
  return 1 + 2 * std::lround(std::fmin(pairs, kMostNodePairs.at(effects - 1)));
}

/// The product of one rule along each axis, without its negligible corners.
void product_rule(Index count, Index effects, Matrix& nodes, Vector& log_weights) {
  const HermiteRule& rule = hermite_rule(count);
  const Index all = std::lround(std::pow(count, effects));
  nodes.resize(effects, all);
  log_weights.resize(all);
  Index kept = 0;
  for (Index number = 0; number < all; ++number) {
    double weight = 1;
    for (Index a = 0, rest = number; a < effects; ++a, rest /= count) {
      nodes(a, kept) = rule.nodes[rest % count];
      weight *= rule.weights[rest % count];
    }
    log_weights[kept] = std::log(weight);
    kept += weight > (effects == 1 ? 1e-18 : 1e-9) ? 1 : 0;
  }
  nodes.conservativeResize(effects, kept);
  log_weights.conservativeResize(kept);
}

Index pair_place(Index functions, Index k, Index l) {
  return triangle_index(functions, std::max(k, l), std::min(k, l));
}

}  // namespace

Eigen::ArrayXd FreeLevels::by_level(const Eigen::ArrayXd& of_rows) const {
  Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(levels_->means.rows());
  for (Index i = 0; i < of_rows.size(); ++i) sums[levels_->of_row[i]] += of_rows[i];
  return sums;
}

FreeLevels::Table FreeLevels::quadratic(const Matrix& matrix, const std::vector<Table>& vectors) const {
  Table sum = Table::Zero(vectors[0].rows(), vectors[0].cols());
  for (Index a = 0; a < effects(); ++a) {
    for (Index b = 0; b <= a; ++b) sum += (a == b ? 0.5 : 1) * matrix(a, b) * vectors[a] * vectors[b];
  }
  return sum;
}

void FreeLevels::place_nodes(const Marginals& latent) {
  const Index p = effects();
  const Matrix& z = levels_->values;
  const bool is_several = model_.observation.has_several_functions();
  Matrix factors = levels_->inverses;
  for (auto column : factors.colwise()) {
    if (p == 1) column[0] = std::sqrt(column[0]);
    if (p > 1) column = LevelMatrix(LevelMatrix(column.reshaped(p, p)).llt().matrixL()).reshaped();
  }
  Eigen::ArrayXd own = Eigen::ArrayXd::Zero(z.rows());
  for (Index k = 0; k < p * p; ++k)
    own += z.col(k / p).array() * z.col(k % p).array() * by_row(levels_->inverses.row(k).transpose()).col(0);
  given_ = latent;
  Eigen::Ref<Vector> variance =
      covariances_of(given_, is_several).col(pair_place(model_.functions, model_.function, model_.function));
  variance = (variance - own.matrix()).cwiseMax(0);

  const bool has_own_scale = model_.function == 0 && !model_.observation.kind().is_discrete();
  const double unit = has_own_scale ? std::min(1.0, model_.observation.resolution()) : 1;
  product_rule(nodes_for(std::sqrt(own.maxCoeff() / unit), p), p, nodes_, log_weights_);
  deviations_.resize(p);
  shifts_.setZero(z.rows(), nodes_.cols());
  for (Index a = 0; a < p; ++a) {
    deviations_[a].setZero(factors.cols(), nodes_.cols());
    for (Index b = 0; b <= a; ++b)
      deviations_[a].matrix().noalias() += factors.row(b * p + a).transpose() * nodes_.row(b);
    shifts_ += by_row(deviations_[a]).colwise() * z.col(a).array();
  }
}

void FreeLevels::evaluate_node(const Observation& observation, const Rows& rows, Index node, Marginals& latent) {
  const bool is_several = observation.has_several_functions();
  at_node_.is_for_nodes = true;
  means_of(latent, is_several).col(model_.function) =
      means_of(given_, is_several).col(model_.function) + shifts_.col(node).matrix();
  observation.losses(rows, latent, model_.loss, model_.parameters > 0, at_node_);
}

Matrix FreeLevels::losses_by_row(const Rows& rows) {
  Matrix mean = Matrix::Zero(1 + model_.parameters, rows.count());
  Marginals latent = given_;
  for (Index node = 0; node < nodes_.cols(); ++node) {
    evaluate_node(model_.observation, rows, node, latent);
    for (Index i = 0; i < rows.count(); ++i) {
      if (row_weights_(i, node) > 0) mean.col(i) += row_weights_(i, node) * at_node_.by_row.col(i);
    }
  }
  return mean;
}

void FreeLevels::evaluate(const Observation& observation, const Rows& rows, std::vector<Table>& slopes,
                          std::vector<Table>& sums, bool keeps_curvature) {
  constexpr double kOverflow = 1e200;
  const bool is_several = observation.has_several_functions();
  const Index pairs = triangle_size(model_.functions);
  slopes.resize(model_.functions);
  sums.resize(1 + model_.parameters);
  lambdas_.resize(pairs + 1);
  for (Table& each : slopes) each.resizeLike(shifts_);
  for (Table& each : lambdas_) each.resizeLike(shifts_);
  for (Table& each : sums) each.setZero(levels_->means.rows(), nodes_.cols());
  Marginals latent = given_;
  for (Index node = 0; node < nodes_.cols(); ++node) {
    evaluate_node(observation, rows, node, latent);
    for (Index k = 0; is_several && k < model_.functions; ++k) slopes[k].col(node) = at_node_.several.slopes.col(k);
    if (!is_several) slopes[0].col(node) = at_node_.slope;
    for (Index k = 0; keeps_curvature && is_several && k < pairs; ++k)
      lambdas_[k].col(node) = at_node_.several.lambdas.col(k);
    if (keeps_curvature && !is_several) {
      lambdas_[0].col(node) = at_node_.lambda;
      lambdas_[1].col(node) = at_node_.d_conditional;
    }
    for (Index i = 0; i < rows.count(); ++i) {
      if (at_node_.by_row(0, i) < kOverflow) {
        for (Index k = 0; k <= model_.parameters; ++k) sums[k](levels_->of_row[i], node) += at_node_.by_row(k, i);
        continue;
      }
      // Such a node has no weight, which must not meet an infinite slope.
      sums[0](levels_->of_row[i], node) += kOverflow;
      for (Table& each : slopes) each(i, node) = 0;
      for (Table& each : lambdas_) each(i, node) = 0;
    }
  }
}

/// With the rule's own weights w and nodes x, minus r's entropy exceeds the Gaussian's by E[log(r / w) - (|x|^2 - p) /
/// 2].
void FreeLevels::weigh_nodes(double& loss) {
  const Index p = effects();
  std::vector<Table> own = deviations_;
  for (Index a = 0; a < p; ++a) own[a].colwise() += levels_->means.col(a).array();
  const Eigen::Array<double, 1, Eigen::Dynamic> half_squares = nodes_.colwise().squaredNorm() / 2;
  Table tilt = (-quadratic(model_.prior, own) - sums_[0]).rowwise() + half_squares;
  tilt.colwise() *= levels_->is_whole.array();
  weights_ = tilt.rowwise() + log_weights_.transpose().array();
  const Eigen::ArrayXd largest = weights_.rowwise().maxCoeff();
  weights_.colwise() -= largest;
  weights_ = (weights_ > -100).select(weights_.max(-100).exp(), 0);
  const Eigen::ArrayXd masses = weights_.rowwise().sum();
  weights_.colwise() /= masses;
  row_weights_ = by_row(weights_);
  tilt.colwise() -= largest + masses.log();
  loss = mean_of_levels(sums_[0] + (tilt.rowwise() - (half_squares - static_cast<double>(p) / 2))).sum();

  gaps_.resizeLike(levels_->means);
  variances_.resizeLike(levels_->inverses);
  centred_.resize(p);
  for (Index a = 0; a < p; ++a) {
    gaps_.col(a) = mean_of_levels(deviations_[a]);
    centred_[a] = deviations_[a].colwise() - gaps_.col(a).array();
  }
  moment_change.resize(p, p);
  own_moments.resize(p, p);
  for (Index k = 0; k < p * p; ++k) {
    const auto [a, b] = std::pair(k / p, k % p);
    variances_.row(k) = mean_of_levels(centred_[a] * centred_[b]);
    const Matrix& means = levels_->means;
    const Vector moments =
        variances_.row(k).transpose() + (means.col(a) + gaps_.col(a)).cwiseProduct(means.col(b) + gaps_.col(b));
    own_moments(a, b) = levels_->is_first.dot(moments);
    moment_change(a, b) =
        levels_->is_whole.dot(moments - means.col(a).cwiseProduct(means.col(b)) - levels_->inverses.row(k).transpose());
  }
}

void FreeLevels::average(const Rows& rows, const BatchLevels& levels, const Marginals& latent, RowSlopes& out) {
  levels_ = &levels;
  place_nodes(latent);
  evaluate(model_.observation, rows, slopes_, sums_, true);
  weigh_nodes(out.loss);
  out.d_parameters =
      Vector::NullaryExpr(model_.parameters, [&](Index k) { return mean_of_levels(sums_[1 + k]).sum(); });

  Matrix lambdas(rows.count(), triangle_size(model_.functions));
  for (Index k = 0; k < lambdas.cols(); ++k) lambdas.col(k) = mean_of_rows(lambdas_[k]);
  const Eigen::ArrayXd gap = mean_of_rows(shifts_);
  Matrix slopes(rows.count(), model_.functions);
  mean_lambdas_.resizeLike(slopes);
  for (Index k = 0; k < slopes.cols(); ++k) {
    mean_lambdas_.col(k) = lambdas.col(pair_place(model_.functions, k, model_.function));
    slopes.col(k) = mean_of_rows(slopes_[k]) - mean_lambdas_.col(k).array() * gap;
  }
  if (model_.observation.has_several_functions()) {
    out.several.slopes = std::move(slopes);
    out.several.lambdas = std::move(lambdas);
    return;
  }
  out.slope = slopes;
  out.lambda = lambdas;
  out.d_conditional = mean_of_rows(lambdas_[1]);
}

/// To match r's moments, a row's coupling is the regression of its slope on e.
void FreeLevels::find_couplings(bool matches_moments) {
  const Index p = effects();
  couplings.resize(p);
  for (Index a = 0; a < p; ++a) couplings[a] = levels_->values.col(a).asDiagonal() * mean_lambdas_;
  if (!matches_moments) return;
  Matrix precisions = variances_;
  for (auto column : precisions.colwise())
    column = LevelMatrix(LevelMatrix(column.reshaped(p, p)).llt().solve(LevelMatrix::Identity(p, p))).reshaped();
  const Eigen::ArrayXd is_whole = by_row(levels_->is_whole);
  for (Index a = 0; a < p; ++a) {
    Table whitened = Table::Zero(weights_.rows(), weights_.cols());
    for (Index b = 0; b < p; ++b) whitened += centred_[b].colwise() * precisions.row(a * p + b).transpose().array();
    for (Index k = 0; k < model_.functions; ++k)
      couplings[a].col(k) = (is_whole > 0).select(mean_of_rows(slopes_[k] * by_row(whitened)), couplings[a].col(k));
  }
}

Matrix FreeLevels::residual_slopes(Index function) const {
  Table rest = slopes_[function].colwise() - mean_of_rows(slopes_[function]);
  for (Index a = 0; a < effects(); ++a) rest -= by_row(centred_[a]).colwise() * couplings[a].col(function).array();
  return rest * by_row(weights_.sqrt().colwise() * levels_->is_whole.array());
}

/// A Gaussian level's mean already responds through its pull, so its score has only the part that is not linear in e.
std::vector<FreeLevels::Table> FreeLevels::scores() const {
  std::vector<Table> all;
  for (Index k = 0; k < model_.parameters; ++k) all.emplace_back(sums_[1 + k].colwise() * levels_->is_whole.array());
  std::vector<Table> own = deviations_;
  for (Index a = 0; a < effects(); ++a)
    own[a].colwise() += levels_->means.col(a).cwiseProduct(levels_->is_whole).array();
  for (const Matrix& slope : model_.prior_slopes)
    all.emplace_back(quadratic(slope, own).colwise() * levels_->is_first.array());
  for (Table& each : all) each.colwise() -= mean_of_levels(each);
  return all;
}

/// With r at its optimum, a second derivative of F is its mean under r, less the covariance of the two scores s. The
/// pull on a level is D Cov(e, s), and the solve with P takes off what that explains, so it is added here.
void FreeLevels::differentiate(const Rows& rows, bool matches_moments) {
  const Index p = effects();
  find_couplings(matches_moments);
  const std::vector<Table> score = scores();
  const Index count = std::ssize(score);
  const Eigen::ArrayXd is_whole = by_row(levels_->is_whole);
  pulls.assign(count, Matrix::Zero(rows.count(), model_.functions));
  information.setZero(count, count);
  // For each entry of psi, how far the levels' means move; and last, how far the nodes are from those means.
  std::vector<Matrix> moves(count + 1, -gaps_);
  for (Index j = 0; j < count; ++j) {
    for (Index a = 0; a < p; ++a) moves[j].col(a) = mean_of_levels(centred_[a] * score[j]);
    for (Index l = 0; l <= j; ++l) information(j, l) = information(l, j) = -mean_of_levels(score[j] * score[l]).sum();
    const Table of_rows = by_row(score[j]);
    for (Index k = 0; k < model_.functions; ++k) {
      Eigen::ArrayXd pull = -mean_of_rows(slopes_[k] * of_rows);
      for (Index a = 0; a < p; ++a) pull += couplings[a].col(k).array() * by_row(moves[j].col(a)).col(0);
      pulls[j].col(k) = pull * is_whole;
    }
  }
  std::vector<Table> slopes;
  std::vector<Table> sums;
  for (const auto& [j, shifted] : model_.shifted) {
    evaluate(shifted, rows, slopes, sums, false);
    for (Index k = 0; k < model_.functions; ++k)
      pulls[j].col(k).array() += mean_of_rows(slopes[k] - slopes_[k]) / model_.shift;
    for (Index l = 0; l < model_.parameters; ++l)
      information(j, l) += mean_of_levels(sums[1 + l] - sums_[1 + l]).sum() / model_.shift;
  }

  std::vector<Matrix> on_levels(count + 1, Matrix::Zero(gaps_.rows(), p));
  for (Index k = 0; k < p * p; ++k) {
    const auto [a, b] = std::pair(k / p, k % p);
    const Vector entry =
        model_.prior(a, b) + by_level(levels_->values.col(a).cwiseProduct(couplings[b].col(model_.function)));
    for (Index j = 0; j <= count; ++j) on_levels[j].col(a) += entry.cwiseProduct(moves[j].col(b));
  }
  const Matrix& inverses = matches_moments ? variances_ : levels_->inverses;
  idle_gradient.setZero(count);
  for (Index k = 0; k < p * p; ++k) {
    for (Index j = 0; j < count; ++j) {
      const Vector weighted = on_levels[j].col(k / p).cwiseProduct(inverses.row(k).transpose());
      for (Index l = 0; l <= count; ++l)
        (l < count ? information(j, l) : idle_gradient[j]) += weighted.dot(on_levels[l].col(k % p));
    }
  }
}

}  // namespace lgm
