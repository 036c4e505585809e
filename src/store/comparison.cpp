#include "store/comparison.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "spec/fields.hpp"

namespace lgm {
namespace {

/// The standard error of sum(losses) / sum(weights), estimated from the bins that have any weight.
double error_of_mean(const Vector& losses, const Vector& weights) {
  const auto bins = static_cast<double>((weights.array() > 0).count());
  return std::sqrt(bins / (bins - 1)) * (losses - losses.sum() / weights.sum() * weights).norm() / weights.sum();
}

Index lowest_of(const std::vector<CandidateRisk>& table) {
  return std::ranges::min_element(table, {}, &CandidateRisk::risk) - table.begin();
}

Index complexity(const Spec& spec) {
  return spec.ctm.topics.value_or(0) + std::ssize(likelihood_of(spec).parameters) + (spec.is_categorical() ? 1 : 0);
}

bool differ_in_complexity_alone(Spec one, const Spec& other) {
  const auto support = [](const Spec& spec) { return likelihood_of(spec).support; };
  if (support(one) == support(other)) one.likelihood.name = other.likelihood.name;
  one.ctm.topics = other.ctm.topics;
  return one == other;
}

}  // namespace

std::string Candidate::label() const {
  Strings parts;
  for (const auto& [name, value] : values) parts.push_back(fmt::format("--{} {}", name, value));
  return fmt::to_string(fmt::join(parts, " "));
}

Comparison::Comparison(Criterion by, Index parts, std::vector<Candidate> among)
    : criterion(by),
      folds(parts),
      candidates(std::move(among)),
      losses(Matrix::Zero(size(), kLossBins)),
      weights(losses),
      passes(Vector::Zero(size())),
      unconverged(passes) {}

void Comparison::add(const BinnedLosses& bins, double trial_passes, bool converged) {
  const Index fold = scored / size();
  const Index candidate = scored++ % size();
  // Each fold starts at another bin, so that the rows of small folds do not share one.
  for (Index bin = 0; bin < kLossBins; ++bin) {
    const Index place = (bin + fold * kLossBins / folds) % kLossBins;
    losses(candidate, place) += bins.losses[bin];
    weights(candidate, place) += bins.weights[bin];
  }
  passes[candidate] += trial_passes;
  unconverged[candidate] += converged ? 0 : 1;
}

std::vector<CandidateRisk> Comparison::table() const {
  std::vector<CandidateRisk> rows;
  for (Index c = 0; c < scored - (trials() - size()); ++c) {
    const double risk = losses.row(c).sum() / weights.row(c).sum();
    rows.push_back({std::isnan(risk) ? kInfinity : risk, error_of_mean(losses.row(c), weights.row(c)), 0, 0});
  }
  const Index lowest = lowest_of(rows);
  for (Index c = 0; c < std::ssize(rows); ++c) {
    rows[c].difference = rows[c].risk - rows[lowest].risk;
    rows[c].difference_error = error_of_mean(losses.row(c) - losses.row(lowest), weights.row(c));
  }
  return rows;
}

Index Comparison::chosen() const {
  const std::vector<CandidateRisk> rows = table();
  const Index lowest = lowest_of(rows);
  Index best = lowest;
  for (Index c = 0; c < std::ssize(rows); ++c) {
    const Spec& spec = candidates[c].spec;
    const bool is_tied = rows[c].difference * weights.row(c).sum() <= kTiedNats;
    if (is_tied && complexity(spec) < complexity(candidates[best].spec) &&
        differ_in_complexity_alone(spec, candidates[lowest].spec)) {
      best = c;
    }
  }
  return best;
}

Record Comparison::save() const {
  nlohmann::json list;
  Strings labels;
  for (const Candidate& each : candidates) {
    list.push_back({{"values", each.values}, {"options", nlohmann::json::parse(spec_to_json(each.spec))}});
    labels.push_back(each.label());
  }
  Record record;
  record.set("criterion", name_of(criterion)).set("folds", folds).set("trials", trials()).set("trials_scored", scored);
  if (!fold_column.empty()) record.set(folds_in_order ? "fold_in_order" : "fold_by", fold_column);
  record.set("candidates", list.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  record.set("candidate", Labels{labels, "candidate"});
  record.set_matrix("bin_losses", losses, "candidate", "bin").set_matrix("bin_weights", weights, "candidate", "bin");
  record.set_vector("passes", passes, "candidate").set("unconverged", Array{unconverged, {"candidate"}, true});
  const std::vector<CandidateRisk> rows = table();
  const auto add_column = [&](const std::string& name, double CandidateRisk::*member) {
    Vector column = Vector::Constant(size(), kNaN);
    std::ranges::transform(rows, column.data(), member);
    record.set_vector(name, column, "candidate");
  };
  add_column("risk", &CandidateRisk::risk);
  add_column("standard_error", &CandidateRisk::standard_error);
  add_column("difference", &CandidateRisk::difference);
  add_column("difference_error", &CandidateRisk::difference_error);
  if (is_decided()) record.set("chosen", chosen());
  if (leading_topics.has("topics")) record.set_group("leading_topics", leading_topics);
  return record;
}

Comparison Comparison::load(const Record& record) {
  std::vector<Candidate> among;
  for (const nlohmann::json& each : nlohmann::json::parse(record.text("candidates"))) {
    among.push_back({each.at("values"), spec_from_json(each.at("options").dump())});
  }
  Comparison comparison(named<Criterion>(record.text("criterion")), record.integer("folds"), std::move(among));
  comparison.folds_in_order = record.has("fold_in_order");
  if (comparison.folds_in_order || record.has("fold_by"))
    comparison.fold_column = record.text(comparison.folds_in_order ? "fold_in_order" : "fold_by");
  comparison.scored = record.integer("trials_scored");
  comparison.losses = record.matrix("bin_losses");
  comparison.weights = record.matrix("bin_weights");
  comparison.passes = record.vector("passes");
  comparison.unconverged = record.vector("unconverged");
  if (record.has("leading_topics")) comparison.leading_topics = record.group("leading_topics");
  return comparison;
}

}  // namespace lgm
