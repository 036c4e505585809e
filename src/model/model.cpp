#include "model/model.hpp"

#include <bit>
#include <numeric>
#include <unordered_set>

#include "core/random.hpp"
#include "model/glm/design.hpp"
#include "model/glm/glm.hpp"
#include "model/gp/gp.hpp"
#include "model/panel_sums.hpp"

namespace lgm {
namespace {

constexpr std::array kRiskObjectives{Objective::direct, Objective::collapsed, Objective::elbo};

/// What the tasks of one pass share.
class SharedPass {
 public:
  SharedPass(const Model& model, const Request& request, Index observation_size)
      : query_(request.query), observation_(model.observation(request.point)) {
    has_conditional_ = model.latent().has_conditional_variance();
    query_.loss.objective = effective(query_.loss.objective);
    latent_ = model.latent().begin(query_, model.latent_point(request.point));
    is_single_ = query_.allows_single && latent_ && latent_->try_single(observation_.resolution());
    weight_ = layout_.add(true, 1);
    losses_ = layout_.add(true, query_.wants.risks ? std::ssize(kRiskObjectives) : 1);
    parameters_ = layout_.add(query_.wants.theta_gradient, observation_size);
    latent_sums_ = layout_.add(true, latent_ ? latent_->sum_count() : 0);
  }

  [[nodiscard]] Index size() const { return layout_.size(); }

  [[nodiscard]] bool is_single() const { return is_single_; }

  [[nodiscard]] BlockTask make_task() const {
    if (!latent_) return [](const Rows& /*rows*/, Sums /*sums*/) {};
    struct Workspace {
      std::unique_ptr<Panel> panel;
      Marginals marginals;
      RowSlopes slopes;
    };
    auto work = std::make_shared<Workspace>();
    work->panel = latent_->make_panel();
    return [this, work](const Rows& rows, Sums sums) {
      sums[weight_.first].add(observation_.total_weight(rows));
      if (query_.wants.risks) return add_risks(rows, *work->panel, work->marginals, work->slopes, sums);
      add_loss(rows, *work->panel, work->marginals, work->slopes, sums);
    };
  }

  [[nodiscard]] Evaluation finish(ConstSpan totals) const {
    Evaluation out;
    if (!latent_) return out;
    out.rows = totals[weight_.first];
    const ConstSpan losses = losses_.of(totals);
    if (query_.wants.risks) {
      const auto risk = [&](double total) {
        return std::isnan(total) ? kInfinity : total / out.rows + observation_.warp().log_scale();
      };
      out.risks = {risk(losses[0]), risk(losses[1]), risk(losses[2])};
      return out;
    }
    out.loss = losses[0];
    if (query_.wants.q_gradient) latent_->finish(latent_sums_.of(totals), out);
    out.theta_gradient = joined(as_vector(parameters_.of(totals)), out.theta_gradient);
    if (!out.is_finite()) out.loss = kInfinity;
    return out;
  }

 private:
  /// Without a conditional variance there is nothing to collapse.
  [[nodiscard]] Objective effective(Objective objective) const {
    return has_conditional_ || is_predictive(objective) ? objective : Objective::elbo;
  }

  void add_risks(const Rows& rows, Panel& panel, Marginals& marginals, RowSlopes& slopes, Sums sums) const {
    panel.forward(rows, marginals);
    for (std::size_t k = 0; k < kRiskObjectives.size(); ++k) {
      const Objective objective = effective(kRiskObjectives[k]);
      if (k == 0 || objective != effective(kRiskObjectives[k - 1])) {
        observation_.losses(rows, marginals, {objective}, false, slopes);
      }
      losses_.of(sums)[k].add(slopes.loss);
    }
  }

  void add_loss(const Rows& rows, Panel& panel, Marginals& marginals, RowSlopes& slopes, Sums sums) const {
    const Wants& wants = query_.wants;
    if (query_.loss.objective == Objective::joint) {
      slopes.d_parameters.setZero(std::max<Index>(parameters_.size, 1));
      panel.joint(rows, observation_.targets(rows), observation_.likelihood().gaussian_noise().value(), slopes,
                  latent_sums_.of(sums));
      observation_.add_warp_terms(rows, wants.theta_gradient, slopes);
    } else {
      panel.forward(rows, marginals);
      observation_.losses(rows, marginals, query_.loss, wants.theta_gradient, slopes);
      if (wants.q_gradient) panel.backward(slopes, latent_sums_.of(sums));
    }
    sums[losses_.first].add(slopes.loss);
    if (parameters_) add_each(parameters_.of(sums), entries(slopes.d_parameters));
  }

  Query query_;
  Observation observation_;
  bool has_conditional_;
  bool is_single_;
  std::unique_ptr<LatentPass> latent_;
  Layout layout_;
  Part weight_;
  Part losses_;
  Part parameters_;
  Part latent_sums_;
};

}  // namespace

Model::Model(Options options, Schema schema, const Record& structure)
    : options_(std::move(options)),
      schema_(std::move(schema)),
      observation_size_(Observation::starting_parameters(options_, schema_).size()),
      latent_(options_.model == "gp" ? make_gp(options_, schema_, structure) : make_glm(options_, schema_, structure)) {
}

std::vector<Index> Model::rows_to_sample(const Options& options, Index rows) {
  const bool is_gp = options.model == "gp";
  const Index count = std::min(rows, std::max<Index>(4096, is_gp ? 16 * options.inducing : 0));
  std::vector<Index> wanted(count);
  std::iota(wanted.begin(), wanted.end(), 0);
  if (count == rows) return wanted;
  const Random random(options.seed, Purpose::sample);
  const Index kept = is_gp && options.inducing_init == "first" ? options.inducing : 0;
  for (Index k = kept; k < count; ++k) wanted[k] = random.permuted(k, rows);
  return wanted;
}

Index Model::count_weights(const Options& options, const Schema& schema, const Rows& sample) {
  if (options.model != "gp") return Design(options, schema).size;
  if (options.inducing_init != "kmeans")
    return options.inducing_init == "first" ? std::min(options.inducing, sample.count()) : 0;
  // k-means gives no more centres than there are distinct inputs.
  const std::vector<Index> features = schema.features();
  std::unordered_set<std::uint64_t> distinct;
  for (Index i = 0; i < sample.count() && std::ssize(distinct) < options.inducing; ++i) {
    std::uint64_t hash = 0;
    for (const Index c : features) hash = split_mix(hash + std::bit_cast<std::uint64_t>(sample.column(c)[i] + 0.0));
    distinct.insert(hash);
  }
  return std::ssize(distinct);
}

Setup Model::set_up(const Options& options, const Schema& schema, const Rows& sample) {
  const Vector parameters = Observation::starting_parameters(options, schema);
  const Observation observation(options, schema, entries(parameters));
  Setup setup = options.model == "gp" ? set_up_gp(options, schema, sample, observation)
                                      : set_up_glm(options, schema, observation.baseline(sample));
  setup.start.theta = joined(parameters, setup.start.theta);
  return setup;
}

Observation Model::observation(const Point& point) const {
  return {options_, schema_, entries(point.theta).first(observation_size_)};
}

Vector Model::latent_part(const Vector& theta) const { return theta.tail(theta.size() - observation_size_); }

Point Model::latent_point(Point point) const {
  point.theta = latent_part(point.theta);
  return point;
}

Freedom Model::freedom(const Vector& theta, Objective objective) const {
  // A GP can interpolate, and under `direct` it can trade all the noise for latent variance.
  const double noise_floor = !latent_->has_conditional_variance() ? 0 : (is_predictive(objective) ? 1e-4 : 1e-6);
  Freedom freedom = Observation::freedom(options_, schema_, noise_floor);
  freedom.append(latent_->freedom(latent_part(theta)));
  // A starting value outside the bounds is the user's choice.
  freedom.lower = freedom.lower.cwiseMin(theta);
  freedom.upper = freedom.upper.cwiseMax(theta);
  return freedom;
}

Index Model::numbers_from_data(const Vector& theta) const {
  const bool noise_starts_known = options_.standardize || options_.noise_variance > 0 ||
                                  !likelihood_named(options_.likelihood).has("noise_variance");
  const Index learned = (Observation::freedom(options_, schema_, 0).scale.array() > 0).count();
  return (noise_starts_known && !options_.starts_warm() ? learned : observation_size_) +
         latent_->numbers_from_data(latent_part(theta));
}

Point Model::moved(const Point& point, const Vector& theta) const {
  Point result = latent_->moved(latent_point(point), latent_part(theta));
  result.theta = theta;
  return result;
}

Record Model::derived(const Vector& theta) const { return latent_->derived(latent_part(theta)); }

Pass Model::begin(const Request& request) const {
  if (!request.derived.values().empty()) latent_->adopt(latent_part(request.point.theta), request.derived);
  const auto shared = std::make_shared<const SharedPass>(*this, request, observation_size_);
  return {{shared->size(), [shared] { return shared->make_task(); }},
          [shared](ConstSpan totals) { return shared->finish(totals); },
          shared->is_single()};
}

std::vector<Hyperparameter> Model::hyperparameters(const Point& point) const {
  const Observation seen = observation(point);
  std::vector<Hyperparameter> named = seen.hyperparameters();
  std::ranges::move(latent_->hyperparameters(latent_point(point), seen.warp()), std::back_inserter(named));
  return named;
}

std::optional<Coefficients> Model::coefficients(const Point& point) const {
  return latent_->coefficients(latent_point(point), observation(point).warp());
}

}  // namespace lgm
