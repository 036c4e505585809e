#include "model/ctm/readability.hpp"

#include "core/bytes.hpp"

#include <nlohmann/json.hpp>
#include <numeric>

namespace lgm {

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the macro's own.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Exemplar, document, share, id, excerpt)

namespace {

constexpr Index kExemplars = 3;

/// The share of the values that are at most each one.
Vector ranks_as_shares(const Vector& values) {
  std::vector<std::pair<double, Index>> sorted;
  for (Index k = 0; k < values.size(); ++k) sorted.emplace_back(values[k], k);
  std::ranges::sort(sorted);
  Vector shares(values.size());
  for (Index k = values.size() - 1, rank = 0; k >= 0; --k) {
    if (rank == 0 || sorted[k].first < sorted[k + 1].first) rank = k + 1;
    shares[sorted[k].second] = static_cast<double>(rank) / static_cast<double>(values.size());
  }
  return shares;
}

std::string as_json_text(const Exemplars& all) {
  return nlohmann::json(all).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

std::vector<std::vector<Index>> largest_in_rows(const Matrix& values, Index count) {
  std::vector<std::vector<Index>> all;
  std::vector<Index> order(values.cols());
  for (Index k = 0; k < values.rows(); ++k) {
    const Vector row = values.row(k);
    std::iota(order.begin(), order.end(), 0);
    const auto end = order.begin() + std::min(count, values.cols());
    std::ranges::partial_sort(order, end, {}, [&](Index j) { return std::pair(-row[j], j); });
    all.emplace_back(order.begin(), end);
  }
  return all;
}

Matrix frex_scores(const Matrix& topics) {
  const Vector totals = topics.colwise().sum().cwiseMax(1e-300);
  Matrix scores(topics.rows(), topics.cols());
  for (Index k = 0; k < topics.rows(); ++k) {
    const Vector own = topics.row(k);
    scores.row(k) =
        (0.5 / ranks_as_shares(own.cwiseQuotient(totals)).array() + 0.5 / ranks_as_shares(own).array()).inverse();
  }
  return scores;
}

/// It needs the ranks of only the top words, which counting gives sooner than sorting.
Vector exclusivity_of(const Matrix& topics) {
  constexpr double kWeight = 0.7;
  const Vector totals = topics.colwise().sum().cwiseMax(1e-300);
  Vector sums = Vector::Zero(topics.rows());
  for (Index k = 0; const std::vector<Index>& top : largest_in_rows(topics, kTopWords)) {
    const Vector own = topics.row(k);
    const Vector exclusive = own.cwiseQuotient(totals);
    const auto rank = [&](const Vector& values, Index word) {
      return static_cast<double>((values.array() <= values[word]).count()) / static_cast<double>(values.size());
    };
    for (const Index word : top) sums[k] += 1 / (kWeight / rank(exclusive, word) + (1 - kWeight) / rank(own, word));
    ++k;
  }
  return sums;
}

Vector coherence_of(Cluster& cluster, const Corpus& corpus, const Matrix& topics) {
  const Index top = std::min(kTopWords, topics.cols());
  // A place is a topic's number times `top`, plus a word's rank in it.
  std::vector<std::vector<Index>> places_of_word(std::max(topics.cols(), corpus.vocabulary));
  for (Index place = 0; const std::vector<Index>& words : largest_in_rows(topics, top)) {
    for (const Index word : words) places_of_word[word].push_back(place++);
  }
  std::vector<Index> together(topics.rows() * top * top);
  std::vector<Index> present;
  for (Index local = 0; local < corpus.shard.local_rows(); ++local) {
    present.clear();
    for (const Entry& entry : corpus.words(local))
      std::ranges::copy(places_of_word[entry.word], std::back_inserter(present));
    std::ranges::sort(present);
    for (auto a = present.begin(); a != present.end(); ++a) {
      for (auto b = a; b != present.end() && *b / top == *a / top; ++b) ++together[*a * top + *b % top];
    }
  }
  cluster.sum(together);
  const auto documents = static_cast<double>(corpus.documents() - corpus.empty_documents);
  Vector sums = Vector::Zero(topics.rows());
  for (Index k = 0; k < topics.rows(); ++k) {
    const auto share = [&](Index a, Index b) {
      return static_cast<double>(together[(k * top + a) * top + b]) / documents;
    };
    for (Index a = 0; a < top; ++a) {
      for (Index b = a + 1; b < top; ++b) {
        const double both = share(a, b);
        sums[k] += both == 0 || both == 1 ? 2 * both - 1 : std::log(share(a, a) * share(b, b)) / std::log(both) - 1;
      }
    }
  }
  return sums / static_cast<double>(std::max<Index>(1, triangle_size(top - 1)));
}

std::string find_exemplars(Cluster& cluster, const Corpus& corpus, const Matrix& means) {
  Matrix shares = Matrix::Zero(means.rows() + 1, means.cols());
  for (Index local = 0; local < means.cols(); ++local) {
    const Vector logits = joined(means.col(local), Vector::Zero(1));
    const Vector weights = (logits.array() - logits.maxCoeff()).exp();
    if (!corpus.words(local).empty()) shares.col(local) = weights / weights.sum();
  }
  Exemplars own(shares.rows());
  for (Index k = 0; const std::vector<Index>& best : largest_in_rows(shares, kExemplars)) {
    for (const Index local : best) {
      if (shares(k, local) > 0) own[k].push_back({corpus.shard.first_row() + local + 1, shares(k, local)});
    }
    ++k;
  }
  Exemplars all(own.size());
  cluster.stream_to_root(as_json_text(own), [&](const std::string& json) {
    for (Index k = 0; const std::vector<Exemplar>& more : exemplars_from(json)) {
      std::vector<Exemplar>& kept = all[k++];
      kept.insert(kept.end(), more.begin(), more.end());
      std::ranges::stable_sort(kept, std::greater(), &Exemplar::share);
      kept.resize(std::min(kExemplars, std::ssize(kept)));
    }
  });
  return as_json_text(all);
}

std::string with_texts(Cluster& cluster, const Corpus& corpus, Exemplars all) {
  std::map<Index, std::pair<std::string, std::string>> texts;
  std::string own;
  for (const std::vector<Exemplar>& of_topic : all) {
    for (const Exemplar& each : of_topic) {
      const Index local = each.document - 1 - corpus.shard.first_row();
      if (local < 0 || local >= corpus.shard.local_rows()) continue;
      put(own, each.document);
      for (const Strings* column : {&corpus.ids, &corpus.excerpts})
        put_text(own, column->empty() ? "" : (*column)[local]);
    }
  }
  cluster.stream_to_root(own, [&](std::string_view bytes) {
    while (!bytes.empty()) {
      auto& [id, excerpt] = texts[take<Index>(bytes)];
      id = take_text(bytes);
      excerpt = take_text(bytes);
    }
  });
  for (std::vector<Exemplar>& of_topic : all) {
    for (Exemplar& each : of_topic) std::tie(each.id, each.excerpt) = texts[each.document];
  }
  return as_json_text(all);
}

Exemplars exemplars_from(const std::string& json) { return nlohmann::json::parse(json).get<Exemplars>(); }

}  // namespace lgm
