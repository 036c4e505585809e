#include "presentation/comparison_summary.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "presentation/text.hpp"

namespace lgm::presentation {
namespace {

std::string describe_criterion(const Comparison& comparison) {
  if (comparison.criterion == Criterion::evidence) return "Minus the evidence lower bound, for each row";
  if (comparison.criterion == Criterion::loo) return "Bayes risk with each row left out";
  if (!comparison.fold_column.empty()) {
    return fmt::format("Bayes risk on {} of {} folds, {} {}", comparison.criterion == Criterion::cv ? "each" : "one",
                       comparison.folds, comparison.folds_in_order ? "forward in" : "of whole groups of",
                       printable(comparison.fold_column));
  }
  const char* unit = reads_corpus(comparison.candidates[0].spec) ? "documents" : "rows";
  if (comparison.criterion == Criterion::cv)
    return fmt::format("Bayes risk by {}-fold cross-validation", comparison.folds);
  return fmt::format("Bayes risk on one in {} of the training {}, held out", comparison.folds, unit);
}

}  // namespace

nlohmann::ordered_json comparison_as_json(const Comparison& comparison) {
  using Object = nlohmann::ordered_json;
  Object json{{"criterion", name_of(comparison.criterion)},
              {"folds", comparison.folds},
              {"trials", comparison.trials()},
              {"trials_scored", comparison.scored},
              {"chosen", comparison.is_decided() ? Object(comparison.chosen()) : Object()}};
  std::vector<CandidateRisk> table = comparison.table();
  table.resize(comparison.size(), {kNaN, kNaN, kNaN, kNaN});
  for (Index c = 0; c < comparison.size(); ++c) {
    Object values;
    for (const auto& [name, value] : comparison.candidates[c].values) values[name] = value;
    json["candidates"].push_back({{"options", values},
                                  {"risk", table[c].risk},
                                  {"standard_error", table[c].standard_error},
                                  {"difference", table[c].difference},
                                  {"difference_error", table[c].difference_error},
                                  {"passes", comparison.passes[c]},
                                  {"converged", comparison.unconverged[c] == 0}});
  }
  return json;
}

void write_comparison(Text& out, const Comparison& comparison) {
  const std::vector<CandidateRisk> table = comparison.table();
  if (!table.empty()) {
    out.add("{}\n  {:>10} {:>9} {:>11} {:>9} {:>8}  candidate\n", describe_criterion(comparison), "risk", "s.e.",
            "difference", "s.e.", "passes");
  }
  const Index chosen = comparison.is_decided() ? comparison.chosen() : -1;
  for (Index c = 0; c < std::ssize(table); ++c) {
    out.add("{} {:>10.6g} {:>9.2g} {:>11.3g} {:>9.2g} {:>8.0f}  {}{}\n", c == chosen ? '*' : ' ', table[c].risk,
            table[c].standard_error, table[c].difference, table[c].difference_error, comparison.passes[c],
            printable(comparison.candidates[c].label()), comparison.unconverged[c] > 0 ? " (did not converge)" : "");
  }
  if (chosen < 0) {
    out.add("Nothing is chosen yet. Below is trial {} of {}: {}\n\n", comparison.scored + 1, comparison.trials(),
            printable(comparison.candidates[comparison.current()].label()));
    return;
  }
  out.add("* is chosen{}. Below is its fit on all the rows.\n\n",
          table[chosen].difference > 0 ? ": it is simpler than the lowest, and all but tied with it" : "");
}

}  // namespace lgm::presentation
