#include "model/ctm/one_document.hpp"

#include <numeric>

#include "core/linalg.hpp"
#include "data/exchange.hpp"
#include "loss/points.hpp"
#include "model/panel_sums.hpp"

namespace lgm {
namespace {

constexpr Index kDefaultPoints = 4096;

struct Parts {
  Parts(const Query& query, Index logits)
      : tokens(layout.add(true, 1)),
        losses(layout.add(true, 3)),
        mean(layout.add(query.wants_q_gradient(), logits)),
        cov_factor(layout.add(query.wants_q_gradient(), logits * logits)),
        curvature(layout.add(query.with_mean_curvature, logits * logits)) {}

  Layout layout;
  Part tokens;
  Part losses;
  Part mean;
  Part cov_factor;
  Part curvature;
};

/// 2 d loss / d V from d loss / d L, through the Cholesky factorisation: L^-T S L^-1, where S is symmetric and has
/// the lower triangle of L' (d loss / d L).
Matrix curvature_in_covariance(const Matrix& cov_factor, const Matrix& root_slope) {
  Matrix inner = inner_product(cov_factor, root_slope);
  mirror_lower(inner);
  return congruence(invert_lower(cov_factor), inner);
}

}  // namespace

Shard words_as_rows(Cluster& cluster, const Corpus& corpus) {
  std::vector<Index> sizes(cluster.size());
  sizes[cluster.rank()] = std::ssize(corpus.entries);
  cluster.sum(sizes);
  Columns columns{std::ssize(corpus.entries), {{}, {}}};
  for (const auto& [word, count] : corpus.entries) {
    columns.dense[0].push_back(word);
    columns.dense[1].push_back(count);
  }
  std::vector<Index> positions(columns.rows);
  std::iota(positions.begin(), positions.end(), std::reduce(sizes.begin(), sizes.begin() + cluster.rank(), Index{0}));
  return distribute(cluster, Blocks::for_rows(std::reduce(sizes.begin(), sizes.end(), Index{0})), std::move(columns),
                    std::move(positions));
}

OneDocument::OneDocument(TopicModel model, const Spec& spec)
    : model_(std::move(model)),
      prior_(model_.prior()),
      points_(normal_points(spec.solver.points.value_or(kDefaultPoints), model_.logits(), spec.solver.seed)) {}

Point OneDocument::start() const {
  return {CovarianceForm::full, Vector::Zero(model_.logits()), Matrix::Identity(model_.logits(), model_.logits()), {}};
}

std::optional<Gaussian> OneDocument::unwhitened(const Point& point) const {
  return Gaussian::from(prior_.mean + prior_.cov_factor * point.mean,
                        outer_square(product(prior_.cov_factor, point.cov_factor)));
}

Vector OneDocument::mean_proportions(const Point& point) const {
  Matrix theta;
  proportions_at(unwhitened(point).value(), points_, theta);
  return theta.colwise().mean();
}

Pass OneDocument::begin(const Request& request) const {
  const Query query = request.query;
  const Index logits = model_.logits();
  const Parts parts(query, logits);
  const Gaussian q = unwhitened(request.point).value_or(Gaussian());
  const bool is_singular = q.cov_factor.size() == 0;
  const Objective objective = query.loss.objective;
  const TopicLoss loss = objective == Objective::elbo
                             ? TopicLoss::elbo
                             : (objective == Objective::direct ? TopicLoss::direct : TopicLoss::collapsed);
  const auto make_task = [=, this]() -> BlockTask {
    return [=, this, document = std::make_shared<DocumentLoss>(model_)](const Rows& rows, Sums sums) {
      if (is_singular) return;
      std::vector<Entry> words;
      for (Index i = 0; i < rows.count(); ++i)
        words.push_back({static_cast<std::int32_t>(rows.column(0)[i]), static_cast<std::int32_t>(rows.column(1)[i])});
      document->set_words(words);
      sums[parts.tokens.first].add(document->tokens());
      if (query.wants_risks()) {
        const Risks risks = document->risks(q, points_);
        return add_each(parts.losses.of(sums), std::array{risks.bayes, risks.gibbs, risks.two_a});
      }
      TopicSlopes slopes;
      sums[parts.losses.first].add(document->evaluate(loss, q, points_, parts.mean ? &slopes : nullptr));
      add_each(parts.mean.of(sums), entries(slopes.mean));
      add_each(parts.cov_factor.of(sums), entries(slopes.cov_factor));
      if (parts.curvature) add_each(parts.curvature.of(sums), entries(slopes.curvature));
    };
  };
  const auto finish = [=, this](ConstSpan totals) {
    Evaluation out;
    if (is_singular) return out;
    out.rows = totals[parts.tokens.first];
    const ConstSpan losses = parts.losses.of(totals);
    const auto risk = [&](double total) { return std::isnan(total) ? kInfinity : total / out.rows; };
    if (query.wants_risks()) out.risks = {risk(losses[0]), risk(losses[1]), risk(losses[2])};
    out.loss = losses[0];
    const auto square_of = [&](Part part) -> Matrix { return as_vector(part.of(totals)).reshaped(logits, logits); };
    if (parts.mean) {
      out.gradient = prior_.cov_factor.transpose() * as_vector(parts.mean.of(totals));
      out.curvature = Curvature::from_dense(
          congruence(prior_.cov_factor, curvature_in_covariance(q.cov_factor, square_of(parts.cov_factor))));
    }
    if (parts.curvature)
      out.mean_curvature = Curvature::from_dense(congruence(prior_.cov_factor, square_of(parts.curvature)));
    return out;
  };
  return {{parts.layout.size(), make_task}, finish};
}

}  // namespace lgm
