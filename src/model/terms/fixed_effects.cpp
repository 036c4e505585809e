#include "model/terms/fixed_effects.hpp"

#include <numeric>

#include "core/error.hpp"
#include "core/linalg.hpp"
#include "model/terms/model_matrix.hpp"

namespace lgm {
namespace {

/// The sd of a wide prior, for a standardised column. On the scale of a link, 100 is as good as flat. A wider one would
/// let a separated coefficient's variance grow until the quadrature is slow.
double wide_prior_sd(const Spec& spec, const Schema& schema) {
  if (likelihood_of(spec).support != Support::real) return 100;
  const Column& target = schema.target();
  return 1e4 * std::max(std::sqrt(variance_of_z(spec, schema)), std::abs(target.mean - target.centre) / target.scale);
}

/// The columns of sparse features have no slots, since the rows hold their entries already.
NamedColumns numbered_columns(const Numbered& numbered, UnseenVariance unseen) {
  const Index size = numbered.sparse_count();
  const auto fill = [unseen = std::move(unseen)](const Rows& rows, const BasisState& state, EntriesRef out) {
    for (Index i = 0; i < rows.count(); ++i) {
      for (Index at = rows.sparse_start(i); at < rows.sparse_start(i + 1); ++at) {
        if (rows.sparse().indices[at] == Columns::kUnseen)
          out.unseen[i] += square(rows.sparse().values[at]) * unseen(state.theta);
      }
    }
  };
  const auto names = [size, first = numbered.first] {
    Strings all(size);
    for (Index k = 0; k < size; ++k) all[k] = Numbered::name(first + k);
    return all;
  };
  return {"", {size, 0, false, fill}, names, Eigen::RowVector3d(0, 1, numbered.largest).replicate(size, 1)};
}

}  // namespace

FixedEffects::FixedEffects(Spec spec, const Schema& schema, const Effects& effects,
                           const std::vector<NamedColumns>& free_parts, const Record& structure)
    : spec_(std::move(spec)), wide_sd_(wide_prior_sd(spec_, schema)) {
  const auto unseen = [this](ConstSpan theta) { return square(ordinary_sd(theta)); };
  parts_ = model_matrix(effects, schema, structure);
  only_at_zeros_ = structure.indices("only_at_zeros");
  if (structure.has("aliases")) aliases_ = structure.matrix("aliases");
  if (schema.numbered.end > 0) parts_.push_back(numbered_columns(schema.numbered, unseen));
  for (const NamedColumns& part : parts_) reported_columns_ += part.basis.size;
  parts_.insert(parts_.end(), free_parts.begin(), free_parts.end());
  place(structure);

  inflations_.setOnes(size());
  for (Index kept = 0; const Index weight : weight_of_) {
    if (weight >= 0 && is_reported(weight)) reported_.push_back(weight);
    if (weight >= 0 && structure.has("inflations")) inflations_[weight] = structure.vector("inflations")[kept++];
  }
  if (structure.has("prior")) given_ = GivenPrior::load(structure.group("prior"));
  prior_mean_.setZero(size());
  is_given_.resize(size());
  for (Index k = 0; k < std::ssize(given_.columns); ++k) {
    prior_mean_[weight_of_[given_.columns[k]]] = given_.mean[k];
    is_given_[weight_of_[given_.columns[k]]] = true;
  }
}

void FixedEffects::place(const Record& structure) {
  std::vector<Index> firsts{0};
  for (const NamedColumns& part : parts_) firsts.push_back(firsts.back() + part.basis.size);
  scaling_.resize(firsts.back(), 3);
  weight_of_.assign(firsts.back(), 0);
  for (const Index column : structure.indices("aliased")) weight_of_[column] = -1;
  const std::vector<Index> order = structure.indices("order");
  bases_.resize(parts_.size());
  for (Index turn = 0; turn < std::ssize(parts_); ++turn) {
    const Index k = order.empty() ? turn : order[turn];
    const NamedColumns& part = parts_[k];
    scaling_.middleRows(firsts[k], part.basis.size) = part.scaling;
    PlacedBasis& placed = bases_[k] = {part.label, part.basis, {size(), 0}, {}, part.label.empty()};
    for (Index column = firsts[k]; column < firsts[k + 1]; ++column) {
      placed.kept.push_back(weight_of_[column] < 0 ? -1 : static_cast<std::int32_t>(placed.weights.size++));
      if (weight_of_[column] < 0) continue;
      weight_of_[column] = size();
      columns_.push_back(column);
    }
    if (placed.weights.size == part.basis.size) placed.kept = {};
  }
}

Record FixedEffects::survey(const Spec& spec, const Effects& effects, const std::vector<NamedColumns>& free_parts,
                            const Survey& survey, const Warp& warp) {
  const Schema& schema = survey.schema();
  GivenPrior given;
  if (!spec.glm.prior.empty())
    given = GivenPrior::read(spec.glm.prior, FixedEffects(spec, schema, effects, {}, {}).column_names());
  // A prior on the intercept in the data's units is one on a single weight only if no column is centred.
  const bool is_in_units = !given.columns.empty() && !spec.glm.has_standardized_prior;
  const bool gives_intercept = is_in_units && effects.intercept && contains<Index>(given.columns, 0);
  Record structure = survey_model_matrix(
      effects, survey, !spec.data.standardize ? Scaling::none : (gives_intercept ? Scaling::scaled : Scaling::centred));
  const FixedEffects all(spec, schema, effects, free_parts, structure);

  const Warp::Moments target = warp.latent(0, 1);
  for (Index k = 0; is_in_units && k < given.mean.size(); ++k) {
    const double factor = all.scaling_(given.columns[k], 1) / target.sd;
    given.mean[k] = factor * (given.mean[k] - (gives_intercept && given.columns[k] == 0 ? target.mean : 0));
    given.lower.row(k) *= factor;
  }
  if (!given.columns.empty()) structure.set_group("prior", given.save());

  std::vector<Index> order(all.parts_.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.end(), [&](Index k) { return all.parts_[k].basis.is_dense; });
  if (!std::ranges::is_sorted(order)) structure.set_indices("order", order);
  return structure;
}

Matrix FixedEffects::alias_errors(const Rows& rows) const {
  Matrix errors = Matrix::Zero(rows.count(), aliases_.cols());
  for (Index first = 0; const NamedColumns& part : std::span(parts_).first(aliases_.size() > 0 ? parts_.size() : 0)) {
    const RowEntries found = part.basis(rows);
    for (Index at = 0; part.basis.size > 0 && at < found.values.size(); ++at)
      errors.row(at % rows.count()) += found.values.data()[at] * aliases_.row(first + found.weights.data()[at]);
    first += part.basis.size;
  }
  return errors;
}

Matrix FixedEffects::estimable(const Matrix& combinations) const {
  constexpr double kRounding = 1e-10;
  Matrix kept = combinations(Eigen::indexing::all, columns_);
  if (aliases_.size() == 0) return kept;
  const Matrix in_weights = combinations * scaling_.col(1).cwiseInverse().asDiagonal();
  const Vector lengths = in_weights.rowwise().norm().cwiseInverse();
  const Spectrum errors = symmetric_spectrum(outer_square(lengths.asDiagonal() * product(in_weights, aliases_)));
  return inner_product(errors.vectors.leftCols((errors.values.array() < kRounding).count()),
                       lengths.asDiagonal() * kept);
}

Matrix FixedEffects::with_given_prior(const Matrix& gram) const {
  Matrix by_column = gram(weight_of_, weight_of_);
  for (const Index j : given_.columns) by_column(j, j) += std::max(by_column(j, j), 1.0);
  return by_column;
}

IndependentColumns FixedEffects::identified_by(const Matrix& gram) const {
  return find_independent(with_given_prior(gram), spec_.data.standardize ? gram.diagonal().maxCoeff() : 0);
}

void FixedEffects::find_aliased(const Matrix& gram, Record& structure) const {
  const IndependentColumns independent = identified_by(gram);
  std::vector<Index> aliased;
  for (Index column = 0; column < size(); ++column) {
    if (!std::ranges::binary_search(independent.kept, column)) aliased.push_back(column);
  }
  if (!aliased.empty()) {
    const std::vector<Index>& kept = independent.kept;
    const Matrix by_column = with_given_prior(gram);
    Matrix aliases = Matrix::Identity(size(), size())(Eigen::indexing::all, aliased);
    if (const std::optional<Matrix> lower = kept.empty() ? std::nullopt : cholesky(by_column(kept, kept)))
      aliases(kept, Eigen::indexing::all) = -solve_from_cholesky(*lower, by_column(kept, aliased));
    structure.set_indices("aliased", aliased).set_matrix("aliases", aliases);
  }
  structure.set_vector("inflations", independent.inflations);
}

std::vector<Index> FixedEffects::find_seen_only_at_zeros(const Matrix& gram, const Matrix& above_zero) const {
  std::vector<Index> unseen;
  std::ranges::set_difference(identified_by(gram).kept, identified_by(above_zero).kept, std::back_inserter(unseen));
  return unseen;
}

Strings FixedEffects::seen_only_at_zeros() const {
  Strings all;
  const Strings of_columns = only_at_zeros_.empty() ? Strings() : column_names();
  for (const Index column : only_at_zeros_) all.push_back(of_columns[column]);
  return all;
}

Strings FixedEffects::column_names() const {
  Strings all;
  for (const NamedColumns& part : parts_) std::ranges::move(part.names(), std::back_inserter(all));
  return all;
}

Strings FixedEffects::names() const {
  Strings all = column_names();
  Strings by_weight(size());
  for (Index j = 0; j < size(); ++j) by_weight[j] = std::move(all[columns_[j]]);
  return by_weight;
}

Strings FixedEffects::term_labels() const {
  Strings all = names();
  for (const PlacedBasis& each : bases_) {
    if (!each.is_of_pairs) std::fill_n(all.begin() + each.weights.first, each.weights.size, each.label);
  }
  return all;
}

Strings FixedEffects::aliased() const {
  Strings dropped;
  const Strings all = std::ssize(reported_) < reported_columns_ ? column_names() : Strings();
  for (Index column = 0; column < reported_columns_; ++column) {
    if (weight_of_[column] < 0) dropped.push_back(all[column]);
  }
  return dropped;
}

Vector FixedEffects::contrast(Index weight) const {
  Vector row = Vector::Unit(size(), weight) / scale_of(weight);
  for (Index j = 1; weight == 0 && j < size(); ++j) row[j] = -centre_of(j) / scale_of(j);
  return row;
}

void FixedEffects::to_coefficients(MatrixRef weights) const {
  for (auto column : weights.colwise()) {
    for (Index j = 0; j < size(); ++j) {
      column[j] /= scale_of(j);
      if (j > 0) column[0] -= centre_of(j) * column[j];
    }
  }
}

double FixedEffects::wide_sd(Index weight) const {
  const bool is_wide = weight == 0 && has_intercept() ? spec_.glm.has_wide_intercept : spec_.glm.has_wide_prior;
  const bool is_identified = !std::ranges::binary_search(only_at_zeros_, columns_[weight]);
  return is_wide && is_identified && !is_given_[weight] ? wide_sd_ * std::sqrt(inflations_[weight]) : 0;
}

double FixedEffects::constant_sd(Index weight) const {
  if (wide_sd(weight) > 0) return wide_sd(weight);
  if (std::ranges::binary_search(only_at_zeros_, columns_[weight])) return kSdAtZeros;
  return weight == 0 && has_intercept() ? spec_.glm.intercept_sd : 0;
}

/// Penalty 1 has the weights whose sd is --prior-sd, and penalty 0 all the others.
Prior FixedEffects::prior(double log_unit) const {
  Prior out{size()};
  out.add_log_sds(spec_.glm.learn_prior_sd ? 1 : 0, log_unit);
  out.start.setConstant(std::log(spec_.glm.prior_sd));
  out.penalties = [this] {
    std::vector<PenaltyEntry> all;
    all.reserve(size());
    for (Index j = 0; j < size(); ++j) {
      const double sd = constant_sd(j);
      if (!is_given_[j]) all.push_back(PenaltyEntry::at(j, j, sd > 0 ? 0 : 1, sd > 0 ? 1 / square(sd) : 1));
    }
    const Matrix precision = given_.columns.empty() ? Matrix() : invert_from_cholesky(given_.lower);
    for (Index a = 0; a < precision.rows(); ++a) {
      for (Index b = 0; b <= a; ++b) {
        if (precision(a, b) != 0)
          all.push_back(
              PenaltyEntry::at(weight_of_[given_.columns[a]], weight_of_[given_.columns[b]], 0, precision(a, b)));
      }
    }
    return all;
  };
  double of_constants = -2 * given_.lower.diagonal().array().log().sum();
  double ordinary = 0;
  for (Index j = 0; j < size(); ++j) {
    if (is_given_[j]) continue;
    constant_sd(j) > 0 ? of_constants -= 2 * std::log(constant_sd(j)) : ordinary += 1;
  }
  out.scales = [this, of_constants, ordinary](ConstSpan theta) {
    const double sd = ordinary_sd(theta);
    return PriorScales{Eigen::Vector2d(1, 1 / square(sd)), of_constants - 2 * ordinary * std::log(sd)};
  };
  return out;
}

}  // namespace lgm
