#include "effects/marginal_means.hpp"

#include <algorithm>
#include "core/error.hpp"
#include "data/formula_columns.hpp"
#include "loss/special.hpp"
#include "model/terms/glm.hpp"
#include "predict/forecast.hpp"

namespace lgm {

namespace {

/// The columns along which a random process in time shows. In a product, those are the other factor's too.
std::vector<Index> random_times(const Model& model) {
  std::vector<Index> columns;
  if (!model.spec().has_formula()) return columns;
  const auto add = [&](const std::string& /*name*/, const Formula& formula) {
    for (const TermCall& call : formula.calls) {
      call.each_call([&](const TermCall& each) {
        if (each.kind != TermCall::Kind::ar1 && (each.kind != TermCall::Kind::rw || each.grouping.empty())) return;
        call.each_call([&](const TermCall& factor) {
          for (const Variable& input : factor.inputs) columns.push_back(column_of(model.schema(), input));
        });
      });
    }
  };
  add("", formula_of(model.spec(), model.schema()));
  each_further_formula(model.spec(), add);
  return columns;
}

}  // namespace

MarginalMeans::MarginalMeans(const Model& model, const Point& point, Settings settings)
    : model_(model),
      point_(point),
      schema_(model.schema()),
      settings_(std::move(settings)),
      observation_(model.observation(point)),
      times_(random_times(model)),
      form_(model.latent().linear_form(model.latent_point(point), {Groups::fitted, settings_.term})) {
  if (!times_.empty())
    without_times_ = model.latent().linear_form(model.latent_point(point), {Groups::typical, settings_.term});
}

LinearEstimates MarginalMeans::averaged(const std::vector<Index>& varied, const Matrix& cells,
                                        const Vector& signs) const {
  constexpr Index kFewCells = 200;
  const Index rows_at_a_time = model_.latent().size() > 100'000 && cells.rows() <= kFewCells * signs.size() ? 16 : 512;
  const ReferenceGrid grid(schema_, varied, settings_.most_rows);
  const Vector shares = (signs.transpose() / grid.size()).replicate(grid.size(), 1).reshaped();
  const Index sums = cells.rows() / signs.size();
  const Index step = std::max<Index>(rows_at_a_time / shares.size(), 1);
  const bool varies_random =
      std::ranges::any_of(varied, [&](Index c) { return contains(times_, c) || schema_.columns[c].is_grouping(); });
  const LinearForm& form = without_times_ && !varies_random ? *without_times_ : form_;
  LinearEstimates all;
  for (Index first = 0; first < sums; first += step) {
    const Index count = std::min(step, sums - first);
    const Columns rows = grid.rows_at(cells.middleRows(first * signs.size(), count * signs.size()));
    const auto [part, dof, with_parameters] = infer(model_, point_, form, Rows(rows), shares, sums <= kFewCells);
    if (first == 0)
      all = {{Matrix(sums, part.means.cols()), Matrix(sums, part.covariances.cols())},
             Matrix(sums, dof.cols()),
             std::vector<Matrix>(with_parameters.size(), Matrix(sums, model_.observation_size()))};
    all.latent.means.middleRows(first, count) = part.means;
    all.latent.covariances.middleRows(first, count) = part.covariances;
    all.dof.middleRows(first, count) = dof;
    for (std::size_t k = 0; k < with_parameters.size(); ++k)
      all.with_parameters[k].middleRows(first, count) = with_parameters[k];
  }
  return all;
}

Matrix MarginalMeans::outputs_at(const Matrix& f, EffectScale scale, const Observation& observation) const {
  const bool is_of_classes = observation_.kind().support == Support::classes;
  if (scale == EffectScale::link && observation_.kind().make == nullptr) return f;
  Matrix out(f.rows(),
             scale == EffectScale::link ? f.cols() : (is_of_classes ? std::ssize(schema_.target().levels) : 1));
  const Columns rows = ReferenceGrid(schema_, {}, 1).rows_at(Matrix(f.rows(), 0));
  Forecaster(observation, schema_).each_row_at(Rows(rows), f, [&](Index i, const Forecast& forecast) {
    for (Index j = 0; j < out.cols(); ++j)
      out(i, j) = scale == EffectScale::link ? forecast.functions[j].mean
                                             : (is_of_classes ? forecast.probabilities[j] : forecast.target.mean);
  });
  return out;
}

Matrix MarginalMeans::variance_from_parameters(const LinearEstimates& inferred,
                                               const std::vector<Matrix>& slopes) const {
  constexpr double kShift = 1e-4;
  const Matrix& covariance = as_glm(model_)->uncertainty().theta_covariance;
  const auto at = [&](Index j, double shift) {
    const Vector theta = point_.theta + shift * Vector::Unit(point_.theta.size(), j);
    return outputs_at(inferred.latent.means, EffectScale::response, model_.observation({.theta = theta}));
  };
  Matrix sum = Matrix::Zero(slopes[0].rows(), slopes[0].cols());
  std::vector<Matrix> direct;
  for (Index j = 0; j < model_.observation_size(); ++j) {
    Matrix pull = covariance(j, j) * direct.emplace_back((at(j, kShift) - at(j, -kShift)) / (2 * kShift));
    for (Index l = 0; l < j; ++l) pull += 2 * covariance(j, l) * direct[l];
    for (std::size_t k = 0; k < slopes.size(); ++k)
      pull += 2 * inferred.with_parameters[k].col(j).asDiagonal() * slopes[k];
    sum += pull.cwiseProduct(direct[j]);
  }
  return sum;
}

/// A response depends on all the functions, and takes the least of their degrees of freedom.
Matrix MarginalMeans::reaches(const LinearEstimates& inferred, Index outputs, EffectScale scale) const {
  const Matrix dof =
      scale == EffectScale::link ? inferred.dof : inferred.dof.rowwise().minCoeff().replicate(1, outputs);
  return dof.unaryExpr([&](double each) { return interval_reach(settings_.level, each); });
}

Estimates MarginalMeans::estimates(const LinearEstimates& inferred, EffectScale scale, bool is_difference) const {
  const VectorMarginals& latent = inferred.latent;
  const double step = scale == EffectScale::link ? 1 : 1e-5;
  const Matrix& f = latent.means;
  std::vector<Matrix> slopes;
  for (Index k = 0; k < f.cols(); ++k) {
    Matrix shift = Matrix::Zero(f.rows(), f.cols());
    shift.col(k).setConstant(step);
    slopes.emplace_back((outputs_at(f + shift, scale) - outputs_at(f - shift, scale)) / (2 * step));
  }
  Estimates out{function_prefixes(observation_, schema_, f.cols()), outputs_at(f, scale)};
  for (std::string& name : out.outputs) name += "latent";
  if (is_difference) out.estimate -= outputs_at(0 * f, scale);
  // The pull of function k on an output is their covariance.
  std::vector<Matrix> pulls(f.cols(), Matrix::Zero(f.rows(), out.estimate.cols()));
  Matrix variance = pulls[0];
  for (Index k = 0; k < f.cols(); ++k) {
    for (Index l = 0; l < f.cols(); ++l) {
      if (latent.has(k, l))
        pulls[k] += latent.covariances.col(latent.place(std::max(k, l), std::min(k, l))).asDiagonal() * slopes[l];
    }
    variance += pulls[k].cwiseProduct(slopes[k]);
  }
  const bool has_parameters = scale == EffectScale::response && !inferred.with_parameters.empty();
  out.sd = (has_parameters ? Matrix(variance + variance_from_parameters(inferred, slopes)) : variance)
               .cwiseMax(0)
               .cwiseSqrt();
  for (Index i = 0; i < f.rows(); ++i) {
    if (std::isnan(latent.covariances(i, 0))) out.sd.row(i) = out.estimate.row(i).setConstant(kNaN);
  }
  const Matrix reach = reaches(inferred, out.sd.cols(), scale);
  out.lower = out.estimate - reach.cwiseProduct(out.sd);
  out.upper = out.estimate + reach.cwiseProduct(out.sd);
  if (scale == EffectScale::link) return out;

  const bool is_of_classes = observation_.kind().support == Support::classes;
  // The probability of a middle class is mostly as uncertain as its thresholds, which a GP holds fixed.
  if (observation_.kind().is_ordinal() && !has_parameters) out.sd.middleCols(1, out.sd.cols() - 2).setConstant(kNaN);
  out.outputs = is_of_classes ? schema_.target().levels.all() : Strings{"mean"};
  if (std::isnan(settings_.level)) return out;
  if (is_of_classes) {
    // A class's probability need not be monotone in f, so its limits are even on the scale of its own logit.
    const Eigen::ArrayXXd p = out.estimate;
    const Eigen::ArrayXXd odds_ratio =
        (reach.array() * out.sd.array() / (p * (1 - p)).max(1e-300)).unaryExpr([](double x) {
          return std::exp(std::min(x, 300.0));
        });
    out.lower = p / (p + (1 - p) * odds_ratio);
    out.upper = p / (p + (1 - p) / odds_ratio);
    return out;
  }
  // For one function, these are the limits of the link, transformed.
  Matrix shift(f.rows(), f.cols());
  for (Index k = 0; k < f.cols(); ++k)
    shift.col(k) = reach.cwiseProduct(pulls[k]).cwiseProduct(out.sd).cwiseQuotient(variance.cwiseMax(1e-300));
  const Eigen::Array<bool, Eigen::Dynamic, 1> is_known = shift.rowwise().sum().array().isFinite();
  shift = shift.array().isFinite().select(shift, 0);
  out.lower = is_known.select(outputs_at(f - shift, scale), out.lower);
  out.upper = is_known.select(outputs_at(f + shift, scale), out.upper);
  return out;
}

Estimates MarginalMeans::at(const std::vector<Index>& varied, const Matrix& cells) const {
  return estimates(averaged(varied, cells, Vector::Ones(1)), settings_.scale, settings_.term.has_value());
}

Estimates MarginalMeans::differences(const std::vector<Index>& varied, const Matrix& first,
                                     const Matrix& second) const {
  const Matrix pairs = Matrix::NullaryExpr(2 * first.rows(), first.cols(),
                                           [&](Index i, Index c) { return (i % 2 == 0 ? first : second)(i / 2, c); });
  const LinearEstimates difference = averaged(varied, pairs, Eigen::Vector2d(1, -1));
  if (settings_.scale == EffectScale::link) return estimates(difference, EffectScale::link, true);
  if (observation_.has_several_functions() || observation_.kind().is_ordinal())
    refuse_option("contrasts", "of this likelihood are only on --scale link.");
  const LinearEstimates a = averaged(varied, first, Vector::Ones(1));
  const LinearEstimates b = averaged(varied, second, Vector::Ones(1));
  Estimates out = estimates(a, EffectScale::response, false);
  const Estimates other = estimates(b, EffectScale::response, false);
  // Both responses increase with f, so to first order they have the correlation of their links.
  const Eigen::ArrayXXd correlation =
      (a.latent.covariances + b.latent.covariances - difference.latent.covariances).array() /
      (2 * (a.latent.covariances.array() * b.latent.covariances.array()).sqrt()).max(1e-300);
  out.estimate -= other.estimate;
  out.sd = (out.sd.array().square() + other.sd.array().square() - 2 * correlation * out.sd.array() * other.sd.array())
               .max(0)
               .sqrt();
  const Matrix spread = reaches(difference, 1, EffectScale::response).cwiseProduct(out.sd);
  out.lower = out.estimate - spread;
  out.upper = out.estimate + spread;
  return out;
}

}  // namespace lgm
