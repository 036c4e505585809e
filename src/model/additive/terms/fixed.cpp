#include "model/additive/terms/fixed.hpp"

#include <numeric>

#include "core/error.hpp"
#include "core/linalg.hpp"
#include "model/glm/prior.hpp"
#include "model/panel_sums.hpp"

namespace lgm {
namespace {

constexpr Index kMostWideColumns = 3000;

/// The sd of a wide prior, for a standardised column. On the scale of a link, 100 is as good as flat. A wider one would
/// let a separated coefficient's variance grow until the quadrature is slow.
double wide_prior_sd(const Spec& spec, const Schema& schema) {
  if (likelihood_of(spec).support != Support::real) return 100;
  const Column& target = schema.target();
  return 1e4 * std::max(std::sqrt(variance_of_z(spec, schema)), std::abs(target.mean - target.centre) / target.scale);
}

struct IndependentColumns {
  std::vector<Index> kept;
  Vector inflations;
};

/// Cholesky's method in the columns' own order, which skips a column that the earlier ones explain.
IndependentColumns find_independent(const Matrix& gram, double rows) {
  constexpr double kLeastUnexplained = 1e-12;  // This is a share of the column's sum of squares.
  constexpr double kLeastSquares = 1e-24;      // This is for each row.
  IndependentColumns found;
  Matrix upper = Matrix::Zero(gram.rows(), gram.cols());
  for (Index j = 0; j < gram.cols(); ++j) {
    const Index count = std::ssize(found.kept);
    for (Index k = 0; k < count; ++k)
      upper(k, count) = (gram(found.kept[k], j) - upper.col(k).head(k).dot(upper.col(count).head(k))) / upper(k, k);
    const double rest = gram(j, j) - upper.col(count).head(count).squaredNorm();
    if (rest <= kLeastUnexplained * gram(j, j) || gram(j, j) <= kLeastSquares * rows) continue;
    upper(count, count) = std::sqrt(rest);
    found.kept.push_back(j);
  }
  const Index count = std::ssize(found.kept);
  found.inflations = invert_lower(upper.topLeftCorner(count, count).transpose()).colwise().squaredNorm();
  for (Index k = 0; k < count; ++k) found.inflations[k] *= gram(found.kept[k], found.kept[k]);
  return found;
}

std::vector<Index> as_indices(const Vector& values) {
  std::vector<Index> indices(values.size());
  std::ranges::transform(values, indices.begin(), [](double value) { return static_cast<Index>(value); });
  return indices;
}

}  // namespace

FixedTerm::FixedTerm(const Spec& spec, const Schema& schema, const Effects& effects, FreeParts free_parts,
                     const Record& structure)
    : Term("(fixed)"),
      spec_(spec),
      matrix_(effects, schema, structure),
      free_parts_(std::move(free_parts)),
      wide_sd_(wide_prior_sd(spec, schema)) {
  sources_.emplace_back(&matrix_, Part());
  for (const auto& part : free_parts_) sources_.emplace_back(part.get(), Part());
  for (auto& [source, slots] : sources_) {
    const Strings labels = source->slot_labels();
    slots = {std::ssize(slot_labels_), std::ssize(labels)};
    for (const Index slot : source->slots()) slots_.push_back(slots.first + slot);
    slot_labels_.insert(slot_labels_.end(), labels.begin(), labels.end());
  }
  weight_of_.assign(slots_.size(), 0);
  if (structure.has("aliased")) {
    for (const Index column : as_indices(structure.vector("aliased"))) weight_of_[column] = -1;
  }
  for (Index column = 0; column < std::ssize(slots_); ++column) {
    if (weight_of_[column] < 0) continue;
    weight_of_[column] = static_cast<std::int32_t>(kept_.size());
    kept_.push_back(column);
  }
  inflations_ = structure.has("inflations") ? Vector(structure.vector("inflations")) : Vector::Ones(size());
  reported_ = std::ranges::lower_bound(kept_, matrix_.size()) - kept_.begin();
  prior_mean_.setZero(size());
  if (!structure.has("prior")) return;
  const Record& prior = structure.group("prior");
  for (const Index column : as_indices(prior.vector("prior_weights"))) given_.push_back(weight_of_[column]);
  prior_mean_(given_) = prior.vector("prior_mean");
  Matrix lower = prior.vector("prior_sd").asDiagonal();
  if (prior.has("prior_mixing")) lower = product(prior.matrix("prior_mixing"), lower);
  given_log_determinant_ = -2 * lower.diagonal().array().log().sum();
  given_precision_ = invert_from_cholesky(lower);
}

Matrix FixedTerm::gram(const Survey& survey) const {
  const Vector packed = survey.sum(triangle_size(size()), [&](const Rows& rows, const Vector& weights, Scatter& sums) {
    RowEntries found(rows.count(), width());
    fill(rows, {}, found.of({0, width()}));
    for (Index b = 0; b < width(); ++b) {
      for (Index a = b; a < width(); ++a) {
        for (Index i = 0; i < rows.count(); ++i) {
          const auto [column, row] = std::minmax(found.weights(i, a), found.weights(i, b));
          *sums[triangle_index(size(), row, column)] += weights[i] * found.values(i, a) * found.values(i, b);
        }
      }
    }
  });
  return unpack_triangle(entries(packed), size());
}

Record FixedTerm::survey(const Spec& spec, const Effects& effects, FreeParts free_parts, const Survey& survey,
                         const Warp& warp) {
  using enum ModelMatrix::Scaling;
  const Schema& schema = survey.schema();
  Record prior;
  if (!spec.glm.prior.empty()) prior = Prior::read(spec.glm.prior, ModelMatrix(effects, schema, {}).names());
  const std::vector<Index> given =
      prior.has("prior_weights") ? as_indices(prior.vector("prior_weights")) : std::vector<Index>();
  // A prior on the intercept in the data's units is one on a single weight only if no column is centred.
  const bool gives_intercept = spec.has_formula() && effects.intercept && contains<Index>(given, 0);
  Record structure =
      ModelMatrix::survey(effects, survey, !spec.data.standardize ? none : (gives_intercept ? scaled : centred));
  const FixedTerm all(spec, schema, effects, std::move(free_parts), structure);

  if (!given.empty() && spec.has_formula()) {
    const Warp::Moments target = warp.latent(0, 1);
    Vector factors(given.size());
    Vector mean = prior.vector("prior_mean");
    for (Index k = 0; k < mean.size(); ++k) {
      factors[k] = all.matrix_.scales()[all.slots_[given[k]]] / target.sd;
      if (gives_intercept && given[k] == 0) mean[k] -= target.mean;
    }
    prior.set_vector("prior_mean", mean.cwiseProduct(factors));
    prior.set_vector("prior_sd", prior.vector("prior_sd").cwiseProduct(factors));
    if (prior.has("prior_mixing"))
      prior.set_matrix("prior_mixing",
                       prior.matrix("prior_mixing").cwiseProduct(factors * factors.cwiseInverse().transpose()));
  }
  if (!given.empty()) structure.set_group("prior", prior);
  if (!spec.glm.has_wide_prior || all.size() == 0) return structure;

  if (all.size() > kMostWideColumns) {
    refuse_option("formula",
                  "has {} fixed effects, but at most {} can have a wide prior.\nMake a factor with many levels random, "
                  "as (1 | g), or give --prior-sd.",
                  all.size(), kMostWideColumns);
  }
  Matrix gram = all.gram(survey);
  const double rows = gram.diagonal().maxCoeff();
  for (const Index column : given)
    gram(column, column) += std::max(gram(column, column), 1.0);  // Its prior identifies it.
  const IndependentColumns independent = find_independent(gram, spec.data.standardize ? rows : 0);
  std::vector<double> aliased;
  for (Index column = 0; column < all.size(); ++column) {
    if (!std::ranges::binary_search(independent.kept, column)) aliased.push_back(static_cast<double>(column));
  }
  if (!aliased.empty()) structure.set_vector("aliased", as_vector(aliased));
  return structure.set_vector("inflations", independent.inflations);
}

Strings FixedTerm::column_names() const {
  Strings all;
  for (const auto& [source, slots] : sources_) std::ranges::move(source->names(), std::back_inserter(all));
  return all;
}

WeightLabels FixedTerm::weight_labels() const {
  const Strings all = column_names();
  WeightLabels labels;
  for (const Index column : kept_) labels.levels.push_back(all[column]);
  return labels;
}

Strings FixedTerm::aliased() const {
  Strings dropped;
  for (Index column = 0; std::string & name : matrix_.names()) {
    if (weight_of_[column++] < 0) dropped.push_back(std::move(name));
  }
  return dropped;
}

Vector FixedTerm::contrast(Index weight) const {
  Vector row = Vector::Unit(size(), weight) / scale_of(weight);
  for (Index j = 1; weight == 0 && j < size(); ++j) row[j] = -centre_of(j) / scale_of(j);
  return row;
}

Matrix FixedTerm::coefficients(Matrix weights) const {
  for (Index j = 0; j < size(); ++j) {
    weights.row(j) /= scale_of(j);
    if (j > 0) weights.row(0) -= centre_of(j) * weights.row(j);
  }
  return weights;
}

void FixedTerm::fill(const Rows& rows, ConstSpan theta, TermEntries out) const {
  Vector unseen = Vector::Zero(rows.count());
  Index first = 0;
  for (const auto& [source, slots] : sources_) {
    auto weights = out.weights.middleCols(slots.first, slots.size);
    auto values = out.values.middleCols(slots.first, slots.size);
    source->fill(rows, {weights, values, unseen, out.conditional});
    for (Index slot = 0; slot < slots.size; ++slot) {
      for (Index i = 0; i < rows.count(); ++i) {
        const std::int32_t weight = values(i, slot) == 0 ? -1 : weight_of_[first + weights(i, slot)];
        if (weight < 0) values(i, slot) = 0;
        weights(i, slot) = std::max(weight, 0);
      }
    }
    first += source->size();
  }
  out.unseen += square(ordinary_sd(theta)) * unseen;
}

Vector FixedTerm::start(double /*log_unit*/) const {
  return Vector::Constant(spec_.glm.learn_prior_sd ? 1 : 0, std::log(spec_.glm.prior_sd));
}

ParameterBounds FixedTerm::bounds(double log_unit) const {
  ParameterBounds bounds;
  append_log_sds(bounds, spec_.glm.learn_prior_sd ? 1 : 0, log_unit);
  return bounds;
}

double FixedTerm::wide_sd(Index weight) const {
  const bool is_wide = weight == 0 && has_intercept() ? spec_.glm.has_wide_intercept : spec_.glm.has_wide_prior;
  return is_wide && !contains(given_, weight) ? wide_sd_ * std::sqrt(inflations_[weight]) : 0;
}

bool FixedTerm::is_ordinary(Index weight) const {
  return wide_sd(weight) == 0 && !(weight == 0 && has_intercept()) && !contains(given_, weight);
}

/// Penalty 1 has the ordinary weights, and penalty 0 all those whose prior is a constant.
std::vector<PenaltyEntry> FixedTerm::penalties() const {
  std::vector<PenaltyEntry> all;
  for (Index j = 0; j < size(); ++j) {
    if (is_ordinary(j)) {
      all.push_back(PenaltyEntry::at(j, j, 1, 1));
    } else if (!contains(given_, j)) {
      all.push_back(PenaltyEntry::at(j, j, 0, 1 / square(wide_sd(j) > 0 ? wide_sd(j) : spec_.glm.intercept_sd)));
    }
  }
  for (Index a = 0; a < std::ssize(given_); ++a) {
    for (Index b = 0; b <= a; ++b) {
      if (given_precision_(a, b) != 0) all.push_back(PenaltyEntry::at(given_[a], given_[b], 0, given_precision_(a, b)));
    }
  }
  return all;
}

PriorScales FixedTerm::scales(ConstSpan theta) const {
  PriorScales scales{Eigen::Vector2d(1, 1 / square(ordinary_sd(theta))), given_log_determinant_};
  for (Index j = 0; j < size(); ++j) {
    if (contains(given_, j)) continue;
    const double sd = is_ordinary(j) ? ordinary_sd(theta) : (wide_sd(j) > 0 ? wide_sd(j) : spec_.glm.intercept_sd);
    scales.log_determinant -= 2 * std::log(sd);
  }
  return scales;
}

}  // namespace lgm
