#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "services/fitted_model.hpp"

namespace lgm::cli {
namespace {

using NamedGuarantee = std::tuple<const char*, const char*, const Guarantee&>;

std::array<NamedGuarantee, 3> guarantees_of(const Certification& found) {
  return {{{"risk_certificate", "Risk certificate", found.loss},
           {"error_certificate", "Error certificate", found.error},
           {"excess_risk_bound", "Excess-risk bound", found.excess}}};
}

void print_as_json(const Certification& found, double confidence) {
  nlohmann::ordered_json json;
  nlohmann::ordered_json details;
  Strings unmet;
  for (const auto& [key, title, guarantee] : guarantees_of(found)) {
    json[key] = guarantee.value.value_or(kNaN);
    for (const std::string& reason : guarantee.unmet) unmet.push_back(fmt::format("{}: {}", key, reason));
    details[key] = nullptr;
    if (!guarantee.value) continue;
    auto& entry = details[key] = {
        {"vacuous", !guarantee.vacuous.empty()}, {"promise", guarantee.promise}, {"source", guarantee.source}};
    for (const BoundTerm& term : guarantee.terms) {
      entry["terms"][term.name] = term.value;
      if (!std::isnan(term.printed)) entry["printed"][term.name] = term.printed;
    }
  }
  json.update({{"unmet", unmet},
               {"rows", found.rows},
               {"confidence", confidence},
               {"smoothing", found.smoothing},
               {"assumptions", found.assumptions},
               {"details", details}});
  print_json(json);
}

void print_guarantee(const char* title, const Guarantee& guarantee) {
  fmt::print("{}: {}\n", title, guarantee.value ? fmt::format("{:.4g}", rounded_up(*guarantee.value, 4)) : "none");
  for (const std::string& reason : guarantee.unmet) fmt::print("{}", wrapped("- ", reason));
  if (!guarantee.value) return;
  if (!guarantee.vacuous.empty()) fmt::print("{}", wrapped("  ", "This is vacuous: " + guarantee.vacuous + "."));
  fmt::print("{}{}", wrapped("  ", guarantee.promise), wrapped("  ", "By " + guarantee.source + ":"));
  const bool has_printed = !std::isnan(guarantee.terms.back().printed);
  if (has_printed) fmt::print("    {:<10}{:>12}{:>12}\n", "", "corrected", "as printed");
  for (const BoundTerm& term : guarantee.terms) {
    fmt::print("    {:<10}{:>12.6g}{:>{}}  {}\n", term.name, term.value,
               std::isnan(term.printed) ? "" : fmt::format("{:.6g}", term.printed), has_printed ? 12 : 0, term.meaning);
  }
}

void print_for_people(const Certification& found, double confidence) {
  for (const auto& [key, title, guarantee] : guarantees_of(found)) {
    print_guarantee(title, guarantee);
    fmt::print("\n");
  }
  if (found.loss.value && found.error.value) {
    fmt::print("Both certificates hold together with probability {:.15g}.\n", std::max(0.0, 2 * confidence - 1));
  }
  if (!found.assumptions.empty()) fmt::print("Assumed, and not checked:\n");
  for (const std::string& assumption : found.assumptions) fmt::print("{}", wrapped("- ", assumption));
}

ExitStatus run_certify(services::Context& context, const Arguments& arguments) {
  const auto model = services::FittedModel::load(context.cluster, arguments["run"].text());
  const double confidence = arguments.read("confidence", &Value::probability).value_or(CertifyOptions().confidence);
  const std::optional<double> smoothing = arguments.read("smoothing", &Value::probability);
  const Certification found = model->certify(context, services::data_of(arguments), confidence, smoothing);
  if (context.cluster.is_root()) (arguments.has("json") ? print_as_json : print_for_people)(found, confidence);
  return kFinished;
}

}  // namespace

Command certify_command() {
  return {.name = "certify",
          .summary = "bound a run's risk on new rows, from its training rows alone",
          .usage = "RUN.h5 [options]",
          .examples =
              R"(  lgm train --data data/flights/train.csv.gz --target late --ignore arr_delay --likelihood logistic \
      --certifiable --smoothing 0.01 --out late.h5
  lgm certify late.h5 --confidence 0.99
)",
          .most_runs = 1,
          .options = {{"Options",
                       {{"confidence", "P", "the probability with which each certificate holds (0.95)"},
                        {"smoothing", "ALPHA",
                         "of the certified loss, -log((1 - alpha) p / p_max + alpha) (the run's, or 0.01)"},
                        {"data", "FILE...", "the run's training data, at a new path"},
                        services::kMemoryOption,
                        services::kThreadsOption,
                        kJsonOption}},
                      reading_group()},
          .run = run_certify};
}

}  // namespace lgm::cli
