#include "model/additive/predictor.hpp"

#include "data/formula_columns.hpp"
#include "model/additive/term_kinds.hpp"

namespace lgm {
namespace {

FixedTerm::FreeParts free_parts_of(const Formula& formula, const Spec& spec, const Schema& schema,
                                   const Record& structure) {
  FixedTerm::FreeParts parts;
  for (Index position = 0; const TermCall& call : formula.calls) {
    const Record& own = structure.group(std::to_string(++position));
    if (const auto make = definition_of(call.kind).make_free_part) parts.push_back(make({call, spec, schema, own}));
  }
  return parts;
}

}  // namespace

std::vector<AdditivePredictor::Function> AdditivePredictor::functions_of(const Spec& spec, const Schema& schema) {
  std::vector<Function> all{{"", "", spec, formula_of(spec, schema), std::log(variance_of_z(spec, schema)) / 2}};
  if (spec.is_categorical()) {
    all.resize(function_count(spec, schema), Function(all[0]));
    for (std::size_t k = 0; k < all.size(); ++k) all[k].prefix = schema.target().levels[k + 1] + ":";
  }
  each_further_formula(spec, [&](const std::string& name, const Formula& formula) {
    // Like a logistic model's, this function is on the scale of a link, whatever the target's units.
    Spec own = spec;
    own.likelihood = {"logistic"};
    own.intercept = formula.fixed.intercept;
    own.glm.prior.clear();
    // A discrete likelihood is flat where its zeros or its overdispersion vanish, so a wide prior would decide the
    // posterior.
    constexpr double kSdWhereFlat = 3;
    const bool can_vanish = likelihood_of(spec).is_discrete();
    if (can_vanish && std::exchange(own.glm.has_wide_prior, false)) own.glm.prior_sd = kSdWhereFlat;
    if (can_vanish && std::exchange(own.glm.has_wide_intercept, false)) own.glm.intercept_sd = kSdWhereFlat;
    all.push_back({name, name + ":", std::move(own), formula, 0});
  });
  return all;
}

Record AdditivePredictor::survey(const Spec& spec, const Survey& survey, const Observation& observation) {
  const Schema& schema = survey.schema();
  Record whole;
  for (const Function& function : functions_of(spec, schema)) {
    Record& structure = function.group.empty() ? whole : whole.open_group(function.group);
    if (structure.has("0")) continue;
    for (Index position = 0; const TermCall& call : function.formula.calls)
      structure.set_group(std::to_string(++position),
                          definition_of(call.kind).survey({call, function.spec, schema, {}}, survey, observation));
    structure.set_group("0", FixedTerm::survey(function.spec, function.formula.fixed,
                                               free_parts_of(function.formula, function.spec, schema, structure),
                                               survey, observation.warp()));
  }
  return whole;
}

AdditivePredictor::AdditivePredictor(const Spec& spec, const Schema& schema, const Record& structure)
    : functions_(functions_of(spec, schema)), is_prior_fixed_(spec.is_fixed(Fixed::prior)) {
  Layout theta;
  for (Index k = 0; k < functions(); ++k) {
    Function& function = functions_[k];
    const Record& own = function.group.empty() ? structure : structure.group(function.group);
    const Index first = std::ssize(terms_);
    const auto add = [&](std::unique_ptr<Term> term) {
      const Part of_theta = theta.add(true, term->start(function.log_unit).size());
      terms_.push_back({.term = std::move(term),
                        .theta = of_theta,
                        .position = std::ssize(terms_),
                        .function = k,
                        .prefix = function.prefix});
    };
    add(std::make_unique<FixedTerm>(function.spec, schema, function.formula.fixed,
                                    free_parts_of(function.formula, function.spec, schema, own), own.group("0")));
    for (const TermCall& call : function.formula.calls)
      add(definition_of(call.kind).make(
          {call, function.spec, schema, own.group(std::to_string(std::ssize(terms_) - first))}));
    std::stable_sort(terms_.begin() + first + 1, terms_.end(),
                     [](const PlacedTerm& a, const PlacedTerm& b) { return a->size() < b->size(); });
  }
  for (PlacedTerm& each : terms_) {
    each.weights = weights_.add(true, each->size());
    each.slots = functions_[each.function].slots.add(true, each->width());
  }
  if (size() == 0) refuse("the model has no term and no intercept, so there is nothing to fit.");
  if (size() > std::numeric_limits<std::int32_t>::max()) refuse("the model has {} weights, which is too many.", size());
}

std::vector<const PlacedTerm*> AdditivePredictor::in_formula_order() const {
  std::vector<const PlacedTerm*> ordered(terms_.size());
  for (const PlacedTerm& each : terms_) ordered[each.position] = &each;
  return ordered;
}

std::vector<const PlacedTerm*> AdditivePredictor::fixed_terms() const {
  std::vector<const PlacedTerm*> all = in_formula_order();
  std::erase_if(all, [](const PlacedTerm* each) { return each->fixed() == nullptr; });
  return all;
}

Matrix AdditivePredictor::coefficients(const Matrix& weights) const {
  Matrix all(0, weights.cols());
  for (const PlacedTerm* each : fixed_terms()) {
    const Index count = each->fixed()->reported();
    all.conservativeResize(all.rows() + count, Eigen::NoChange);
    all.bottomRows(count) =
        each->fixed()->coefficients(weights.middleRows(each->weights.first, each->weights.size)).topRows(count);
  }
  return all;
}

bool AdditivePredictor::has_gp() const {
  return std::ranges::any_of(terms_, [](const PlacedTerm& each) { return each->is_gp(); });
}

Vector AdditivePredictor::with_prior_mean(Vector deviations) const {
  deviations.head(fixed().size()) += fixed().prior_mean();
  return deviations;
}

Vector AdditivePredictor::start() const {
  Vector theta;
  for (const PlacedTerm* each : in_formula_order())
    theta = joined(theta, each->term->start(functions_[each->function].log_unit));
  return theta;
}

ParameterBounds AdditivePredictor::bounds() const {
  ParameterBounds bounds;
  for (const PlacedTerm* each : in_formula_order())
    bounds.append(each->term->bounds(functions_[each->function].log_unit));
  if (is_prior_fixed_) bounds.scale.setZero();
  return bounds;
}

Strings AdditivePredictor::labels(Index function) const {
  Strings all;
  for (const PlacedTerm* each : in_formula_order()) {
    if (each->function != function) continue;
    for (const std::string& label :
         each->fixed() != nullptr ? each->fixed()->slot_labels() : Strings{each->term->label()}) {
      if (!contains(all, each->prefix + label)) all.push_back(each->prefix + label);
    }
  }
  return all;
}

RowEntries AdditivePredictor::entries(const Rows& rows, ConstSpan theta, Groups groups,
                                      const std::optional<std::string>& only, Index function) const {
  RowEntries out(rows.count(), width(function));
  for (const PlacedTerm& each : terms_) {
    if (each.function != function) continue;
    const bool is_random = each->kind() == Term::Kind::random;
    if ((is_random && groups == Groups::typical) || (only && each.fixed() == nullptr && each.label() != *only))
      continue;
    if (groups == Groups::fitted) {
      each->fill(rows, each.theta.of(theta), out.of(each.slots));
    } else {
      each->fill_as_new(rows, each.theta.of(theta), out.of(each.slots));
    }
    out.weights.middleCols(each.slots.first, each.slots.size).array() += static_cast<std::int32_t>(each.weights.first);
    if (!only || each.fixed() == nullptr) continue;
    out.unseen.setZero();
    for (Index slot = 0; slot < each.slots.size; ++slot) {
      if (each.prefix + each.fixed()->slot_labels()[slot] != *only) out.values.col(slot).setZero();
    }
  }
  return out;
}

void require_weights_for(const RowEntries& entries) {
  if ((entries.unseen.array() > 0).any()) {
    refuse_option(
        "init",
        "keeps the groups, steps and lattice of the earlier run, but these rows go beyond them.\nStart a new run.");
  }
}

}  // namespace lgm
