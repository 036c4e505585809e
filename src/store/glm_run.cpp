#include "store/glm_run.hpp"

#include <fmt/ranges.h>

#include "model/terms/summary.hpp"
#include "spec/posterior_notes.hpp"

namespace lgm {
namespace {

/// Sets one dataset from one member of each item.
template <class Item, class Member>
void set_column(Record& record, const std::string& name, const std::string& dimension, const std::vector<Item>& items,
                Member Item::*member) {
  if constexpr (std::is_same_v<Member, std::string>) {
    Labels labels{{}, dimension};
    for (const Item& item : items) labels.values.push_back(item.*member);
    record.set(name, std::move(labels));
  } else {
    Array array{Matrix(items.size(), 1), {dimension}, std::is_integral_v<Member>};
    std::ranges::transform(items, array.values.data(),
                           [&](const Item& item) { return static_cast<double>(item.*member); });
    record.set(name, std::move(array));
  }
}

Record coefficients_group(const GlmSummary& summary) {
  using Row = CoefficientSummary;
  const std::vector<Row> rows = summary.coefficients(false);
  Record record;
  for (const auto& [name, member] : {std::pair("coefficient", &Row::name), {"term", &Row::term}, {"kind", &Row::kind}})
    set_column(record, name, "coefficient", rows, member);
  for (const auto& [name, member] : {std::pair("mean", &Row::mean),
                                     {"sd", &Row::sd},
                                     {"lower_95", &Row::lower_95},
                                     {"upper_95", &Row::upper_95},
                                     {"dof", &Row::dof}})
    set_column(record, name, "coefficient", rows, member);
  const Matrix covariance = summary.covariance(rows);
  if (covariance.cols() != std::ssize(rows)) return record;
  set_column(record, "coefficient2", "coefficient2", rows, &Row::name);
  return record.set_matrix("covariance", covariance, "coefficient", "coefficient2");
}

Record components_group(const GlmSummary& summary) {
  using Row = VarianceComponent;
  const std::vector<Row> rows = summary.components();
  Record record;
  set_column(record, "component", "component", rows, &Row::name);
  for (const auto& [name, member] :
       {std::pair("estimate", &Row::estimate), {"lower_95", &Row::lower_95}, {"upper_95", &Row::upper_95}})
    set_column(record, name, "component", rows, member);
  set_column(record, "groups", "component", rows, &Row::groups);
  return record;
}

Record smooths_group(const GlmSummary& summary) {
  const std::vector<SmoothSummary> rows = summary.smooths();
  Record record;
  set_column(record, "smooth", "smooth", rows, &SmoothSummary::name);
  set_column(record, "dof", "smooth", rows, &SmoothSummary::dof);
  return record;
}

Record terms_group(const GlmSummary& summary) {
  Record all;
  for (auto& [placed, labels, mean, sd, firsts] : summary.effects()) {
    Record& record = all.open_group(fmt::format("term{}", all.groups().size() + 1));
    record.set_label("label", placed->prefix + placed->label).set_label("kind", name_of(placed->kind));
    record.set("first_weight", placed->weights.first);
    if (mean.size() < placed->weights.size) record.set_indices("weight", firsts, "level");
    std::ranges::replace(labels.effects, std::string(), std::string("(intercept)"));
    record.set("level", Labels{std::move(labels.levels), "level"})
        .set("effect", Labels{std::move(labels.effects), "effect"});
    record.set_matrix("mean", std::move(mean), "level", "effect").set_matrix("sd", std::move(sd), "level", "effect");
  }
  return all;
}

}  // namespace

Record describe_glm(const StoredModel& stored, const Model& model, bool can_resume) {
  const GlmSummary summary(model, stored.point, stored.structure, has_posterior(stored.spec));
  Record structure = stored.structure;
  Record file;
  if (as_glm(model)->is_sparse()) {
    Record precision = structure.group("precision");
    structure.erase("precision");
    if (!can_resume) precision.erase("curvature");
    for (const char* name : {"variances", "spread"}) structure.open_group("moments").erase(name);  // /q has them.
    Record& q = file.open_group("q");
    q.set_label("space", "standardised weights").set_vector("mean", stored.point.mean, "weight");
    q.set_vector("variance", summary.moments().variances, "weight").set_group("precision", std::move(precision));
    if (const Matrix& spread = summary.moments().spread; spread.size() > 0)
      q.set_matrix("spread", spread, "direction", "weight");
  } else {
    file.set_group("q", describe_q(stored.point, "whitened standardised weights"));
  }
  Record coefficients = coefficients_group(summary);
  const bool follows_from_q = !likelihood_of(stored.spec).is_coupled && !stored.spec.has_several_functions();
  coefficients.set("follows_from_q", Index{follows_from_q ? 1 : 0});
  file.set_group("coefficients", std::move(coefficients)).set_group("variance_components", components_group(summary));
  file.set_group("smooths", smooths_group(summary)).set_group("terms", terms_group(summary));

  Record own = describe_hyperparameters(stored, model);
  own.set("warnings", fmt::to_string(fmt::join(summary.warnings(), "\n"))).set_group("structure", std::move(structure));
  return file.set_group("model", std::move(own)).set_group("schema", stored.schema.save());
}

}  // namespace lgm
