#include "model/terms/linear_predictor.hpp"

#include <set>

#include "core/error.hpp"
#include "data/formula_columns.hpp"
#include "model/terms/block_sums.hpp"
#include "model/terms/copies.hpp"

namespace lgm {
namespace {

/// One latent function's formula, and the options as they apply to it.
struct FunctionSource {
  std::string group;  ///< Its part of the structure, or empty for the whole.
  std::string prefix;
  Spec spec;
  Formula formula;
  double log_unit;

  /// All its terms but the fixed effects. Term k has the group k + 1 of the structure.
  [[nodiscard]] std::vector<Term> make_terms(const Schema& schema, const Record& structure) const {
    std::vector<Term> terms;
    for (const TermCall& call : formula.calls)
      terms.push_back(make_term({call, spec, schema, structure.group(std::to_string(terms.size() + 1)), log_unit}));
    return terms;
  }
};

std::vector<FunctionSource> function_sources(const Spec& spec, const Schema& schema) {
  std::vector<FunctionSource> all{{"", "", spec, formula_of(spec, schema), std::log(variance_of_z(spec, schema)) / 2}};
  if (spec.is_categorical()) {
    all.resize(function_count(spec, schema), FunctionSource(all[0]));
    for (std::size_t k = 0; k < all.size(); ++k) all[k].prefix = schema.target().levels[k + 1] + ":";
  }
  each_further_formula(spec, schema, [&](const std::string& name, const Formula& formula) {
    // Like a logistic model's, this function is on the scale of a link, whatever the target's units.
    Spec own = spec;
    own.likelihood = {"logistic"};
    own.intercept = formula.fixed.intercept;
    own.glm.prior.clear();
    // A likelihood is flat where its zeros vanish, and a discrete one also where its overdispersion does, so a wide
    // prior would decide the posterior.
    constexpr double kSdWhereFlat = 3;
    const bool can_vanish = (likelihood_of(spec).is_discrete() || name == "zero") && !spec.glm.maximizes_likelihood;
    if (can_vanish && std::exchange(own.glm.has_wide_prior, false)) own.glm.prior_sd = kSdWhereFlat;
    if (can_vanish && std::exchange(own.glm.has_wide_intercept, false)) own.glm.intercept_sd = kSdWhereFlat;
    all.push_back({name, name + ":", std::move(own), formula, 0});
  });
  return all;
}

/// A softmax has a grouping for each class, and a free form for only one of them gains almost nothing.
bool allows_free_levels(const Spec& spec) {
  return spec.glm.levels != LevelFamily::gaussian && !spec.needs_dense_posterior() && spec.eta() == 1 &&
         !spec.is_categorical();
}

std::vector<NamedColumns> free_parts_of(const std::vector<Term>& terms) {
  std::vector<NamedColumns> parts;
  for (const Term& term : terms) {
    if (term.free_part) parts.push_back(*term.free_part);
  }
  return parts;
}

bool is_in(const PredictorPart& part, const PlacedTerm& term, const std::string& label) {
  return (term.kind != Term::Kind::random || part.groups != Groups::typical) &&
         (!part.only || *part.only == term.prefix + label);
}

BasisState state_of(const PredictorPart& part, const PlacedTerm& term, ConstSpan theta) {
  return {term.theta.of(theta), part.groups != Groups::fitted, part.groups == Groups::typical};
}

/// One slot of the rows' sparse entries. Without `values`, it stands for all their index:value pairs.
struct EntrySlot {
  const std::int32_t* weights;
  const double* values;
  std::int32_t first;
  bool keeps_zeros;
};

/// Turns the slots into compressed rows. A weight below zero is left out.
void compress(const Rows& rows, const std::vector<EntrySlot>& slots, Design& out) {
  Index most = 0;
  for (const EntrySlot& slot : slots)
    most += slot.values != nullptr ? rows.count() : rows.sparse_start(rows.count()) - rows.sparse_start(0);
  out.starts.assign(rows.count() + 1, 0);
  out.weights.resize(most);
  out.values.resize(most);
  std::int32_t end = 0;
  const auto put = [&end, weights = out.weights.data(), values = out.values.data()](const EntrySlot& slot,
                                                                                    std::int32_t weight, double value) {
    weights[end] = slot.first + weight;
    values[end] = value;
    end += static_cast<int>(weight >= 0) & (static_cast<int>(slot.keeps_zeros) | static_cast<int>(value != 0));
  };
  for (Index i = 0; most > 0 && i < rows.count(); ++i) {
    for (const EntrySlot& slot : slots) {
      if (slot.values != nullptr) {
        put(slot, slot.weights[i], slot.values[i]);
        continue;
      }
      for (Index at = rows.sparse_start(i); at < rows.sparse_start(i + 1); ++at)
        put(slot, rows.sparse().indices[at], rows.sparse().values[at]);
    }
    out.starts[i + 1] = end;
  }
  out.weights.resize(end);
  out.values.resize(end);
}

}  // namespace

LinearPredictor::LinearPredictor(const Spec& spec, const Schema& schema, const Record& structure)
    : functions_(function_count(spec, schema)),
      repeats_terms_(spec.is_categorical()),
      is_prior_fixed_(spec.is_fixed(Fixed::prior)),
      has_free_levels_(structure.has("free_grouping") && allows_free_levels(spec)) {
  Layout theta;
  for (Index k = 0; const FunctionSource& function : function_sources(spec, schema)) {
    const Record& own = function.group.empty() ? structure : structure.group(function.group);
    std::vector<Term> terms = function.make_terms(schema, own);
    const auto fixed = std::make_shared<const FixedEffects>(function.spec, schema, function.formula.fixed,
                                                            free_parts_of(terms), own.group("0"));
    const Basis of_fixed{fixed->size()};  // The fixed effects have a basis for each of their parts.
    const auto labels = [fixed] { return WeightLabels{fixed->names()}; };
    terms.insert(terms.begin(), {"(fixed)", Term::Kind::fixed, of_fixed, fixed->prior(function.log_unit), labels});
    for (Term& term : terms) {
      const Part of_theta = theta.add(true, term.prior.start.size());
      const bool is_fixed = term.kind == Term::Kind::fixed;
      terms_.push_back(
          {std::move(term), {}, of_theta, std::ssize(terms_), k, function.prefix, is_fixed ? fixed : nullptr});
    }
    ++k;
  }
  const Index last = structure.has("free_grouping") ? structure.integer("free_grouping") : -1;
  std::ranges::stable_sort(terms_, {}, [last](const PlacedTerm& each) {
    return std::pair(each.fixed ? 0 : (each.gp ? 1 : (each.position == last ? 3 : 2)),
                     each.fixed || each.gp ? 0 : each.basis.size);
  });

  Layout weights;
  for (Index t = 0; PlacedTerm & term : terms_) {
    term.weights = weights.add(true, term.basis.size);
    for (PlacedBasis each :
         term.fixed ? term.fixed->bases() : std::vector{PlacedBasis{term.label, term.basis, {0, term.basis.size}}}) {
      each.weights.first += term.weights.first;
      bases_.push_back({std::move(each), t});
    }
    ++t;
  }
  std::ranges::stable_sort(bases_, {},
                           [](const TermBasis& each) { return std::pair(each.weights.first, each.weights.size); });
  if (size() == 0) refuse("the model has no term and no intercept, so there is nothing to fit.");
  if (size() > std::numeric_limits<std::int32_t>::max()) refuse("the model has {} weights, which is too many.", size());
}

Record LinearPredictor::survey(const Spec& spec, const Survey& survey, const Observation& observation) {
  const Schema& schema = survey.schema();
  std::vector<FunctionSource> functions = function_sources(spec, schema);
  if (spec.is_categorical()) functions.erase(functions.begin() + 1, functions.end());
  Record whole;
  const auto part_of = [&](const FunctionSource& of) -> Record& {
    return of.group.empty() ? whole : whole.open_group(of.group);
  };
  for (const FunctionSource& function : functions) {
    Record& structure = part_of(function);
    for (Index position = 0; const TermCall& call : function.formula.calls)
      structure.set_group(std::to_string(++position),
                          survey_term({call, function.spec, schema, {}, function.log_unit}, survey, observation));
    structure.set_group(
        "0", FixedEffects::survey(function.spec, function.formula.fixed,
                                  free_parts_of(function.make_terms(schema, structure)), survey, observation.warp()));
  }
  const LinearPredictor all(spec, schema, whole);
  if (const std::optional<Index> position = all.find_free_grouping(spec, survey)) whole.set("free_grouping", *position);
  // Rows of only zeros push a zero-inflated f down, unless the zeros' own function can single those rows out.
  const bool zeros_can_free_f = [&] {
    const LikelihoodKind::OwnZeros zeros = likelihood_of(spec).own_zeros;
    if (zeros == LikelihoodKind::OwnZeros::none || spec.glm.maximizes_likelihood) return false;
    if (zeros == LikelihoodKind::OwnZeros::hurdle) return true;
    const Index k = std::ranges::find(functions, "zero", &FunctionSource::group) - functions.begin();
    if (k == std::ssize(functions)) return false;
    if (!functions[k].formula.calls.empty()) return true;
    const Matrix gram = all.fixed_gram(k, survey);
    return !all.terms_[k].fixed->find_seen_only_at_zeros(gram, all.fixed_gram(k, survey, true)).empty();
  }();
  for (Index k = 0; k < std::ssize(functions); ++k) {
    const FixedEffects& fixed = *all.terms_[k].fixed;
    if (!fixed.may_be_aliased()) continue;
    Record& structure = part_of(functions[k]).open_group("0");
    const Matrix gram = all.fixed_gram(k, survey);
    fixed.find_aliased(gram, structure);
    if (!zeros_can_free_f) continue;
    const std::vector<Index> unseen = fixed.find_seen_only_at_zeros(gram, all.fixed_gram(k, survey, true));
    if (!unseen.empty()) structure.set_indices("only_at_zeros", unseen);
  }
  return whole;
}

/// A level of many rows is nearly Gaussian. Its rows also join many other weights when it is eliminated, so a grouping
/// goes after a larger term only if it has no such level.
std::optional<Index> LinearPredictor::find_free_grouping(const Spec& spec, const Survey& survey) const {
  constexpr double kFewRows = 50;
  constexpr double kManyRows = 200;
  const bool is_gaussian = spec.likelihood.name == "gaussian" && !spec.data.is_censored();
  const auto found = std::find_if(terms_.rbegin(), terms_.rend(), [&](const PlacedTerm& term) {
    return term.kind == Term::Kind::random && term.is_grouping() && term.prior.block <= kMostFreeEffects &&
           !(is_gaussian && term.function == 0);
  });
  if (found == terms_.rend() || !allows_free_levels(spec)) return std::nullopt;
  if (spec.glm.levels == LevelFamily::free_form) return found->position;
  const Eigen::ArrayXd counts =
      survey.sum(found->prior.copies, [&](const Rows& rows, const Vector& /*weights*/, Scatter& sums) {
        const RowEntries entries = found->basis(rows, {lgm::entries(found->prior.start)});
        for (const Index weight : entries.weights.col(0)) *sums[weight / found->prior.block] += 1;
      });
  const bool has_few_rows = 4 * (counts <= kFewRows).count() >= counts.size();
  return has_few_rows && (found == terms_.rbegin() || counts.maxCoeff() <= kManyRows) ? std::optional(found->position)
                                                                                      : std::nullopt;
}

Matrix LinearPredictor::fixed_gram(Index function, const Survey& survey, bool without_zeros) const {
  const Part own = terms_[function].weights;
  const PairSlots slots(own.first + own.size);
  Index dense = 0;
  for (const TermBasis& each : bases_) {
    if (each.basis.is_dense && each.weights.first == dense && each.term <= function) dense += each.weights.size;
  }
  const WeightFunctions one{{{{0, dense}}}};
  const Vector theta = start();
  const Vector totals = survey.sum(slots.count(), [&]() -> Survey::ExactAdder {
    return [&, design = Design(), panel = DesignPanel<double>(one, slots), scattered = BlockSums(slots, dense)](
               const Rows& rows, const Vector& weights, Sums sums) mutable {
      this->design(rows, entries(theta), {.dense = dense, .function = function, .is_fixed_only = true}, design);
      panel.begin(design);
      if (!without_zeros) return scattered.add_curvature(panel, weights, sums);
      const auto is_kept = [y = rows.column(survey.schema().find(Role::target).value())](Index i) {
        return y[i] != 0 ? 1.0 : 0.0;
      };
      scattered.add_curvature(panel, Vector(weights.cwiseProduct(Vector::NullaryExpr(rows.count(), is_kept))), sums);
    };
  });
  return slots.unpacked(entries(totals), dense).bottomRightCorner(own.size, own.size);
}

std::vector<const PlacedTerm*> LinearPredictor::in_formula_order() const {
  std::vector<const PlacedTerm*> ordered(terms_.size());
  for (const PlacedTerm& each : terms_) ordered[each.position] = &each;
  return ordered;
}

Index LinearPredictor::width() const {
  Index sum = 0;
  for (const TermBasis& each : bases_) sum += each.basis.width;
  return sum;
}

bool LinearPredictor::has_gp() const { return std::ssize(terms_) > functions_ && terms_[functions_].gp; }

bool LinearPredictor::has_implicit_prior() const {
  return std::ranges::any_of(terms_, [](const PlacedTerm& term) { return term.prior.is_implicit(); });
}

Matrix LinearPredictor::points(Index weights) const {
  const auto meshed = std::find_if(terms_.rbegin(), terms_.rend(), [&](const PlacedTerm& term) {
    return term.prior.points && term.prior.copies == 1 && term.weights.first < weights;
  });
  if (meshed == terms_.rend()) return {};
  Matrix all = Matrix::Constant(2, weights, kNaN);
  all.middleCols(meshed->weights.first, meshed->weights.size) = meshed->prior.points();
  return all;
}

Index LinearPredictor::dense_columns(bool is_sparse) const {
  // In a sparse q, fewer columns are faster as ordinary entries.
  constexpr Index kFewestBesideSparse = 8;
  Index count = 0;
  for (const TermBasis& each : bases_) {
    if ((each.basis.is_dense && each.weights.first == count) || terms_[each.term].gp)
      count = each.weights.first + each.weights.size;
  }
  return !is_sparse || has_gp() || count >= std::min(kFewestBesideSparse, size()) ? count : 0;
}

WeightFunctions LinearPredictor::weight_functions(Index dense) const {
  WeightFunctions out{{}, functions_};
  for (const PlacedTerm& term : terms_) {
    if (functions_ > 1)
      out.of_weight.insert(out.of_weight.end(), term.weights.size, static_cast<std::int16_t>(term.function));
    const Index count = std::min(term.weights.size, dense - term.weights.first);
    if (count <= 0) continue;
    if (out.dense_runs.empty() || out.dense_runs.back().function != term.function)
      out.dense_runs.push_back({{term.weights.first, 0}, term.function});
    out.dense_runs.back().weights.size += count;
  }
  return out;
}

std::vector<Index> LinearPredictor::reported() const {
  std::vector<Index> all;
  for (const PlacedTerm& term : fixed_terms()) {
    for (const Index weight : term.fixed->reported()) all.push_back(term.weights.first + weight);
  }
  return all;
}

Matrix LinearPredictor::coefficients(Matrix weights) const {
  for (const PlacedTerm& term : fixed_terms())
    term.fixed->to_coefficients(weights.middleRows(term.weights.first, term.weights.size));
  return weights;
}

Vector LinearPredictor::with_prior_mean(Vector deviations) const {
  deviations.head(fixed().size()) += fixed().prior_mean();
  return deviations;
}

Vector LinearPredictor::start() const {
  Vector theta;
  for (const PlacedTerm* each : in_formula_order()) theta = joined(theta, each->prior.start);
  return theta;
}

ParameterBounds LinearPredictor::bounds() const {
  ParameterBounds bounds;
  for (const PlacedTerm* each : in_formula_order()) bounds.append(each->prior.bounds);
  if (is_prior_fixed_) bounds.scale.setZero();
  return bounds;
}

Strings LinearPredictor::labels(Index function) const {
  Strings all;
  std::set<std::string> seen;
  for (const PlacedTerm* term : in_formula_order()) {
    const auto add = [&](const std::string& label) {
      if (term->function == function && seen.insert(label).second) all.push_back(term->prefix + label);
    };
    if (!term->fixed) add(term->label);
    for (std::size_t k = 0; term->fixed && k < term->fixed->bases().size(); ++k) {
      if (term->fixed->bases()[k].basis.width > 0) add(term->fixed->bases()[k].label);
    }
  }
  return all;
}

JointNormal LinearPredictor::unseen(const Rows& rows, ConstSpan theta, const PredictorPart& part, Index function,
                                    bool omits_new_groups) const {
  JointNormal sum = JointNormal::zero(rows.count());
  for (const PlacedTerm& term : terms_) {
    if (term.fixed || term.gp || term.function != function || !is_in(part, term, term.label)) continue;
    BasisState state = state_of(part, term, theta);
    state.omits_new_groups |= omits_new_groups;
    if (!(state.omits_new_groups && term.has_levels)) sum = sum + unseen_of(term, rows, state);
  }
  return sum;
}

void LinearPredictor::design(const Rows& rows, ConstSpan theta, const DesignRequest& request, Design& out) const {
  const Index count = rows.count();
  out.dense.resize(count, request.dense);
  out.unseen.setZero(count, request.function ? 1 : functions_);
  out.conditional.setZero(count, out.unseen.cols());
  MatrixOf<std::int32_t> no_weights(count, 0);
  std::vector<RowEntries> sparse;
  std::vector<EntrySlot> slots;
  for (const TermBasis& each : bases_) {
    const PlacedTerm& term = terms_[each.term];
    const bool is_wanted = request.function.value_or(term.function) == term.function &&
                           (term.fixed || !request.is_fixed_only) && is_in(request.part, term, each.label);
    const bool is_in_dense = each.weights.first < request.dense;
    const bool is_direct = is_wanted && is_in_dense && each.basis.is_dense && each.kept.empty();
    auto dense = out.dense.middleCols(std::min(each.weights.first, request.dense), is_in_dense ? each.weights.size : 0);
    if (!is_direct) dense.setZero();
    if (!is_wanted) continue;
    const BasisState state = state_of(request.part, term, theta);
    auto unseen = (term.gp ? out.conditional : out.unseen).col(request.function ? 0 : term.function);
    if (is_direct) {
      each.basis.fill(rows, state, {no_weights, dense, unseen});
      continue;
    }

    RowEntries& found = sparse.emplace_back(each.basis(rows, state));
    unseen += found.unseen;
    if (!each.weights) continue;
    if (!each.kept.empty())
      found.weights = found.weights.unaryExpr([&](std::int32_t column) { return each.kept[column]; });
    const auto first = static_cast<std::int32_t>(each.weights.first);
    if (each.is_of_pairs) slots.push_back({nullptr, nullptr, first, false});
    for (Index slot = 0; slot < found.values.cols(); ++slot) {
      if (!is_in_dense)
        slots.push_back({&found.weights(0, slot), &found.values(0, slot), first, first >= request.zeros_from});
      for (Index i = 0; is_in_dense && i < count; ++i) {
        if (found.weights(i, slot) >= 0) dense(i, found.weights(i, slot)) += found.values(i, slot);
      }
    }
  }
  compress(rows, slots, out);
}

}  // namespace lgm
