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

Record AdditivePredictor::survey(const Spec& spec, const Survey& survey, const Observation& observation) {
  const Schema& schema = survey.schema();
  const Formula formula = formula_of(spec, schema);
  Record structure;
  for (Index position = 0; const TermCall& call : formula.calls)
    structure.set_group(std::to_string(++position),
                        definition_of(call.kind).survey({call, spec, schema, {}}, survey, observation));
  structure.set_group("0", FixedTerm::survey(spec, formula.fixed, free_parts_of(formula, spec, schema, structure),
                                             survey, observation.warp()));
  return structure;
}

AdditivePredictor::AdditivePredictor(const Spec& spec, const Schema& schema, const Record& structure)
    : log_unit_(std::log(variance_of_z(spec, schema)) / 2), is_prior_fixed_(spec.is_fixed(Fixed::prior)) {
  const Formula formula = formula_of(spec, schema);
  terms_.push_back({std::make_unique<FixedTerm>(
      spec, schema, formula.fixed, free_parts_of(formula, spec, schema, structure), structure.group("0"))});
  for (const TermCall& call : formula.calls) {
    const Index position = std::ssize(terms_);
    terms_.push_back(
        {.term = definition_of(call.kind).make({call, spec, schema, structure.group(std::to_string(position))}),
         .position = position});
  }
  Layout theta;
  for (PlacedTerm& each : terms_) each.theta = theta.add(true, each->start(log_unit_).size());
  std::stable_sort(terms_.begin() + 1, terms_.end(),
                   [](const PlacedTerm& a, const PlacedTerm& b) { return a->size() < b->size(); });
  for (PlacedTerm& each : terms_) {
    each.weights = weights_.add(true, each->size());
    each.slots = slots_.add(true, each->width());
  }
  if (size() == 0) refuse("the model has no term and no intercept, so there is nothing to fit.");
  if (size() > std::numeric_limits<std::int32_t>::max()) refuse("the model has {} weights, which is too many.", size());
}

std::vector<const PlacedTerm*> AdditivePredictor::in_formula_order() const {
  std::vector<const PlacedTerm*> ordered(terms_.size());
  for (const PlacedTerm& each : terms_) ordered[each.position] = &each;
  return ordered;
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
  for (const PlacedTerm* each : in_formula_order()) theta = joined(theta, each->term->start(log_unit_));
  return theta;
}

ParameterBounds AdditivePredictor::bounds() const {
  ParameterBounds bounds;
  for (const PlacedTerm* each : in_formula_order()) bounds.append(each->term->bounds(log_unit_));
  if (is_prior_fixed_) bounds.scale.setZero();
  return bounds;
}

Strings AdditivePredictor::labels() const {
  Strings all;
  const auto add = [&](const std::string& label) {
    if (!contains(all, label)) all.push_back(label);
  };
  std::ranges::for_each(fixed().slot_labels(), add);
  for (const PlacedTerm* each : in_formula_order()) {
    if (each->position > 0) add(each->term->label());
  }
  return all;
}

RowEntries AdditivePredictor::entries(const Rows& rows, ConstSpan theta, Groups groups,
                                      const std::optional<std::string>& only) const {
  RowEntries out(rows.count(), width());
  for (const PlacedTerm& each : terms_) {
    const bool is_random = each->kind() == Term::Kind::random;
    if ((is_random && groups == Groups::typical) || (only && each.position > 0 && each->label() != *only)) continue;
    if (groups == Groups::fitted) {
      each->fill(rows, each.theta.of(theta), out.of(each.slots));
    } else {
      each->fill_as_new(rows, each.theta.of(theta), out.of(each.slots));
    }
    out.weights.middleCols(each.slots.first, each.slots.size).array() += static_cast<std::int32_t>(each.weights.first);
    if (!only || each.position > 0) continue;
    out.unseen.setZero();
    for (Index slot = 0; slot < each.slots.size; ++slot) {
      if (fixed().slot_labels()[slot] != *only) out.values.col(slot).setZero();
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
