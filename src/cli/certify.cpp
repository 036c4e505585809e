#include "risk/certify.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/reading_options.hpp"
#include "data/exchange.hpp"
#include "data/text/fields.hpp"
#include "model/ctm/set_up.hpp"
#include "train/trainer.hpp"

namespace lgm::cli {
namespace {

using NamedGuarantee = std::tuple<const char*, const char*, const Guarantee&>;

std::array<NamedGuarantee, 3> guarantees_of(const Certification& found) {
  return {{{"risk_certificate", "Risk certificate", found.loss},
           {"error_certificate", "Error certificate", found.error},
           {"excess_risk_bound", "Excess-risk bound", found.excess}}};
}

void print_as_json(const Certification& found, const Inquiry& inquiry) {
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
    for (const Term& term : guarantee.terms) {
      entry["terms"][term.name] = term.value;
      if (!std::isnan(term.printed)) entry["printed"][term.name] = term.printed;
    }
  }
  json.update({{"unmet", unmet},
               {"rows", found.rows},
               {"confidence", inquiry.confidence},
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
  for (const Term& term : guarantee.terms) {
    fmt::print("    {:<10}{:>12.6g}{:>{}}  {}\n", term.name, term.value,
               std::isnan(term.printed) ? "" : fmt::format("{:.6g}", term.printed), has_printed ? 12 : 0, term.meaning);
  }
}

void print_for_people(const Certification& found, const Inquiry& inquiry) {
  for (const auto& [key, title, guarantee] : guarantees_of(found)) {
    print_guarantee(title, guarantee);
    fmt::print("\n");
  }
  if (found.loss.value && found.error.value) {
    fmt::print("Both certificates hold together with probability {:.15g}.\n",
               std::max(0.0, 2 * inquiry.confidence - 1));
  }
  if (!found.assumptions.empty()) fmt::print("Assumed, and not checked:\n");
  for (const std::string& assumption : found.assumptions) fmt::print("{}", wrapped("- ", assumption));
}

/// Only the root gets more of the run than `fitted`.
Inquiry read_inquiry(Cluster& cluster, const Arguments& arguments, Run& run, bool& is_trial) {
  const Record shared = Record::unpack(cluster.from_root([&] {
    run = read_run(arguments.run());
    Options& options = run.fitted.options;
    if (options.model == "ctm")
      arguments.allow_only({"data", "confidence", "encoding", "threads", "json"}, "a topic model");
    if (arguments.has("data")) options.data = files_of(arguments["data"]);
    require_data_files(options, arguments.run());
    options.test.clear();
    amend_reading(options, arguments);
    Record record;
    record.set("fitted", run.fitted.pack()).set("candidates", run.comparison ? run.comparison->size() : 1);
    return record.set("status", static_cast<Index>(run.status)).set("is_trial", Index{run.is_trial() ? 1 : 0}).pack();
  }));
  run.fitted = Fitted::unpack(shared.text("fitted"));
  is_trial = shared.integer("is_trial") != 0;
  Inquiry inquiry{.has_converged = static_cast<Status>(shared.integer("status")) == Status::converged,
                  .candidates = shared.integer("candidates")};
  if (run.fitted.options.smoothing > 0) inquiry.smoothing = run.fitted.options.smoothing;
  cluster.together([&] {
    for (const auto& [name, share] :
         {std::pair("confidence", &inquiry.confidence), {"smoothing", &inquiry.smoothing}}) {
      if (!arguments.has(name)) continue;
      *share = parse_number(arguments[name].text()).value_or(0);
      if (*share <= 0 || *share >= 1) arguments[name].reject("a number > 0 and < 1");
    }
    inquiry.threads = threads_of(arguments);
    std::ignore = memory_of(arguments);
  });
  return inquiry;
}

Certification certify_run(Cluster& cluster, const Arguments& arguments, const Run& run, const Inquiry& inquiry) {
  const auto& [options, schema, structure, point] = run.fitted;
  if (options.model != "ctm") {
    const Input input{options.data, options.reading, options.missing, memory_of(arguments), 1, Reuse::seldom};
    const Shard shard = load(cluster, input, schema, Use::scoring).shard;
    require_same_data(cluster, run, arguments.run(), fingerprint(cluster, shard, schema.width()), shard.blocks.rows);
    return certify_rows(cluster, Model(options, schema, structure), point, shard, inquiry);
  }
  if (point.size() == 0) {
    return uncertifiable(fmt::format(
        "the bounds are for one document that had no part in fitting the topics. Train on such a document with "
        "--init {} --fix all, and certify that run.",
        arguments.run()));
  }
  const Corpus corpus = load_corpus(cluster, options.data, options.reading.encoding, word_limit(structure));
  require_same_data(cluster, run, arguments.run(), fingerprint(cluster, corpus), corpus.tokens);
  return certify_document(cluster, TopicModel::load(structure), options, point, corpus, inquiry);
}

ExitStatus run_certify(Cluster& cluster, const Arguments& arguments) {
  Run run;
  bool is_trial = false;
  const Inquiry inquiry = read_inquiry(cluster, arguments, run, is_trial);
  const Certification found = is_trial ? uncertifiable("select has not chosen a candidate yet. Resume the run.")
                                       : certify_run(cluster, arguments, run, inquiry);
  if (cluster.is_root()) (arguments.has("json") ? print_as_json : print_for_people)(found, inquiry);
  return kFinished;
}

}  // namespace

Command certify_command() {
  return {"certify",
          "bound a run's risk on new rows, from its training rows alone",
          "RUN.h5 [options]",
          R"(  lgm train --data data/flights/train.csv.gz --target late --ignore arr_delay --likelihood logistic \
      --certifiable --smoothing 0.01 --out late.h5
  lgm certify late.h5 --confidence 0.99
)",
          true,
          {{"Options",
            {{"confidence", "P", "the probability with which each certificate holds (0.95)"},
             {"smoothing", "ALPHA", "of the certified loss, -log((1 - alpha) p / p_max + alpha) (the run's, or 0.01)"},
             {"data", "FILE...", "the run's training data, at a new path"},
             kMemoryOption,
             kThreadsOption,
             kJsonOption}},
           reading_group()},
          run_certify};
}

}  // namespace lgm::cli
