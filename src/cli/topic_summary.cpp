#include "cli/topic_summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "cli/console.hpp"
#include "model/ctm/set_up.hpp"

namespace lgm::cli {
namespace {

using Json = nlohmann::ordered_json;
constexpr Index kMostListed = 10;

Strings top_words(const TopicModel& model, const Strings& names, Index topic) {
  std::vector<Index> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  const auto end = order.begin() + std::min(kMostListed, std::ssize(order));
  std::ranges::partial_sort(order, end, {}, [&](Index word) { return std::pair(-model.topics(topic, word), word); });
  Strings words;
  std::transform(order.begin(), end, std::back_inserter(words), [&](Index word) { return names[word]; });
  return words;
}

struct Pair {
  Index first;
  Index second;
  double correlation;
};

std::vector<Pair> strongest_pairs(const TopicModel& model) {
  const Matrix correlations = model.correlations();
  std::vector<Pair> pairs;
  for (Index j = 0; model.size() > 2 && j < model.size(); ++j) {  // Two centred logits always have -1.
    for (Index k = j + 1; k < model.size(); ++k) pairs.push_back({j + 1, k + 1, correlations(j, k)});
  }
  std::ranges::stable_sort(pairs, {}, [](const Pair& pair) { return -std::abs(pair.correlation); });
  pairs.resize(std::min(kMostListed, std::ssize(pairs)));
  return pairs;
}

}  // namespace

std::string describe_corpus(const Fitted& fitted) {
  const Record& structure = fitted.structure;
  const Index documents = structure.integer("documents");
  const Index left_out = structure.integer("tokens_left_out");
  return fmt::format("{} document{} ({} empty), {} tokens, a vocabulary of {} words{}", documents,
                     documents == 1 ? "" : "s", structure.integer("empty_documents"), structure.integer("tokens"),
                     structure.matrix("topics").cols(),
                     left_out > 0 ? fmt::format("; {} tokens of words that no topic has are left out", left_out) : "");
}

void add_topics(const Fitted& fitted, Json& json) {
  const TopicModel model = TopicModel::load(fitted.structure);
  const Strings names = word_names(fitted.structure);
  for (const char* count : {"documents", "empty_documents", "tokens"}) json[count] = fitted.structure.integer(count);
  json["words"] = names.size();
  for (Index k = 0; k < model.size(); ++k)
    json["topics"].push_back({{"topic", k + 1}, {"share", model.shares[k]}, {"top_words", top_words(model, names, k)}});
  json["correlations"] = Json::array();
  for (const Pair& pair : strongest_pairs(model))
    json["correlations"].push_back({{"topics", {pair.first, pair.second}}, {"correlation", pair.correlation}});
}

void print_topics(const Fitted& fitted) {
  const TopicModel model = TopicModel::load(fitted.structure);
  const Strings names = word_names(fitted.structure);
  fmt::print("{}\n\ntopic  share  top words\n", describe_corpus(fitted));
  for (Index k = 0; k < model.size(); ++k) {
    fmt::print("{:5} {:5.1f}%  {}\n", k + 1, 100 * model.shares[k],
               printable(fmt::to_string(fmt::join(top_words(model, names, k), " "))));
  }
  if (model.size() > 2) fmt::print("\ntopics     correlation of their centred logits\n");
  for (const Pair& pair : strongest_pairs(model))
    fmt::print("{:3} {:3}  {:7.2f}\n", pair.first, pair.second, pair.correlation);
}

}  // namespace lgm::cli
