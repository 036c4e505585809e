#include "model/model.hpp"

#include <numeric>

#include "core/error.hpp"
#include "core/random.hpp"
#include "core/tiles.hpp"
#include "model/gp/gp.hpp"
#include "model/panel_sums.hpp"
#include "model/terms/glm.hpp"

namespace lgm {
namespace {

constexpr std::array kRiskObjectives{Objective::direct, Objective::collapsed, Objective::elbo};

/// The sums of one pass: for each block, the latent function's marginals, the rows' losses, and their gradients.
class LossSummation {
 public:
  LossSummation(const Model& model, const Request& request, Index observation_size)
      : query_(request.query), observation_(model.observation(request.point)) {
    has_conditional_ = model.latent().has_conditional_variance();
    query_.loss.objective = effective(query_.loss.objective);
    if (request.prepared.values().empty()) {
      const Point& point = request.point;
      latent_ = model.latent().begin(
          query_, model.latent_point({point.form, point.mean, in_tiles(point.cov_factor), point.theta}));
      is_single_ = request.allows_single && latent_ && latent_->try_single(observation_.resolution());
    } else {
      latent_ = model.latent().adopt(query_, model.latent_point(request.point).theta, request.prepared);
    }
    weight_ = layout_.add(true, 1);
    losses_ = layout_.add(true, query_.wants_risks() ? std::ssize(kRiskObjectives) : 1);
    parameters_ = layout_.add(query_.wants_theta_gradient(), observation_size);
    latent_sums_ = layout_.add(true, latent_ ? latent_->sum_count() : 0);
  }

  [[nodiscard]] Index size() const { return layout_.size(); }

  [[nodiscard]] bool is_single() const { return is_single_; }

  [[nodiscard]] Record prepared() const { return latent_ ? latent_->prepared() : Record(); }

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
      if (query_.wants_risks()) return add_risks(rows, *work->panel, work->marginals, work->slopes, sums);
      add_loss(rows, *work->panel, work->marginals, work->slopes, sums);
    };
  }

  [[nodiscard]] Evaluation finish(ConstSpan totals) const {
    Evaluation out;
    if (!latent_) return out;
    out.rows = totals[weight_.first];
    const ConstSpan losses = losses_.of(totals);
    if (query_.wants_risks()) {
      const auto risk = [&](double total) {
        return std::isnan(total) ? kInfinity : total / out.rows + observation_.warp().log_scale();
      };
      out.risks = {risk(losses[0]), can_collapse() ? risk(losses[1]) : kNaN, risk(losses[2])};
      return out;
    }
    out.loss = losses[0];
    if (query_.wants_q_gradient()) latent_->finish(latent_sums_.of(totals), out);
    out.rounding += observation_.quadrature_error() * out.rows;
    out.theta_gradient = joined(as_vector(parameters_.of(totals)), out.theta_gradient);
    if (!out.is_finite()) out.loss = kInfinity;
    return out;
  }

 private:
  /// Without a conditional variance, as in a GLM, `collapsed` and `joint` are the same as `elbo`.
  [[nodiscard]] Objective effective(Objective objective) const {
    return (has_conditional_ && can_collapse()) || is_predictive(objective) ? objective : Objective::elbo;
  }
  /// Several functions report only their total variances.
  [[nodiscard]] bool can_collapse() const { return !has_conditional_ || !observation_.has_several_functions(); }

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

  /// One block of a training pass: the panel gives each row's distribution of f, the observation turns that into the
  /// row's loss and derivatives, and the panel adds those to the gradient sums.
  void add_loss(const Rows& rows, Panel& panel, Marginals& marginals, RowSlopes& slopes, Sums sums) const {
    if (query_.loss.objective == Objective::joint) {
      slopes.d_parameters.setZero(std::max<Index>(parameters_.size, 1));
      panel.joint(rows, observation_.targets(rows), observation_.likelihood().gaussian_noise().value(), slopes,
                  latent_sums_.of(sums));
      observation_.add_warp_terms(rows, query_.wants_theta_gradient(), slopes);
    } else {
      add_strips(rows, panel, marginals, slopes, latent_sums_.of(sums));
    }
    sums[losses_.first].add(slopes.loss);
    if (parameters_) add_each(parameters_.of(sums), entries(slopes.d_parameters));
  }

  /// It leaves the whole block's loss and `d_parameters` in `slopes`, since an ExactSum has room for one term a block.
  void add_strips(const Rows& rows, Panel& panel, Marginals& marginals, RowSlopes& slopes, Sums sums) const {
    const Index strip_rows = panel.begin_block(rows.count());
    double loss = 0;
    Vector d_parameters = Vector::Zero(parameters_.size);
    for (Index first = 0; first < rows.count(); first += strip_rows) {
      const Rows strip = rows.part(first, std::min(strip_rows, rows.count() - first));
      panel.forward(strip, marginals);
      observation_.losses(strip, marginals, query_.loss, query_.wants_theta_gradient(), slopes);
      if (query_.wants_q_gradient()) panel.backward(slopes, sums);
      loss += slopes.loss;
      if (parameters_) d_parameters += slopes.d_parameters;
    }
    panel.end_block(sums);
    slopes.loss = loss;
    slopes.d_parameters = std::move(d_parameters);
  }

  Query query_;
  Observation observation_;
  bool has_conditional_;
  bool is_single_ = false;
  std::unique_ptr<LatentEvaluator> latent_;
  Layout layout_;
  Part weight_;
  Part losses_;
  Part parameters_;
  Part latent_sums_;
};

}  // namespace

Model::Model(Spec spec, Schema schema, const Record& structure)
    : spec_(std::move(spec)),
      schema_(std::move(schema)),
      observation_part_{0, Observation::starting_parameters(spec_, schema_).size()} {
  restructure(structure);
}

void Model::restructure(const Record& structure) {
  latent_ = spec_.model == ModelKind::gp ? make_gp(spec_, schema_, structure)
                                         : std::make_unique<Glm>(spec_, schema_, structure);
}

Point Model::dense_point(const Point& point) const {
  const Glm* glm = as_glm(*this);
  if (glm == nullptr) return point;
  Point dense = glm->densified(latent_point(point));
  dense.theta = point.theta;
  return dense;
}

Observation Model::observation(const Point& point) const {
  return {spec_, schema_, observation_part_.of(entries(point.theta))};
}

Vector Model::latent_part(const Vector& theta) const { return theta.tail(theta.size() - observation_part_.size); }

Point Model::latent_point(Point point) const {
  point.theta = latent_part(point.theta);
  return point;
}

ParameterBounds Model::bounds(const Vector& theta, Objective objective) const {
  ParameterBounds bounds = Observation::bounds(spec_, schema_, latent_->noise_floor(objective));
  bounds.append(latent_->bounds(latent_part(theta)));
  // Widen the bounds to include a starting value that the user chose outside them.
  bounds.lower = bounds.lower.cwiseMin(theta);
  bounds.upper = bounds.upper.cwiseMax(theta);
  return bounds;
}

double Model::theta_penalty(const Vector& theta, Vector& gradient) const {
  return latent_->theta_penalty(latent_part(theta), entries(gradient).subspan(observation_part_.size));
}

std::vector<Vector> Model::revivals(const Vector& theta) const {
  const ParameterBounds limits = bounds(theta, Objective::elbo);
  std::vector<Vector> all;
  for (const Vector& own : latent_->revivals(latent_part(theta))) {
    const Vector wanted = limits.clip(joined(theta.head(observation_part_.size), own));
    Vector revived = (limits.scale.array() > 0).select(wanted, theta);
    if (revived != theta) all.push_back(std::move(revived));
  }
  return all;
}

Index Model::numbers_from_data(const Vector& theta) const {
  const bool noise_starts_known =
      spec_.data.standardize || spec_.likelihood.noise_variance || !likelihood_of(spec_).has("noise_variance");
  const Index learned = (Observation::bounds(spec_, schema_, 0).scale.array() > 0).count();
  return (noise_starts_known && !spec_.starts_warm() ? learned : observation_part_.size) +
         latent_->numbers_from_data(latent_part(theta));
}

Point Model::transport(Point point, const Vector& theta) const {
  Point result = latent_->transport(latent_point(std::move(point)), latent_part(theta));
  result.theta = theta;
  return result;
}

Pass Model::begin(const Request& request) const {
  const auto shared = std::make_shared<const LossSummation>(*this, request, observation_part_.size);
  return {{shared->size(), [shared] { return shared->make_task(); }},
          [shared](ConstSpan totals) { return shared->finish(totals); },
          shared->is_single(),
          [shared] { return shared->prepared(); }};
}

std::vector<Hyperparameter> Model::hyperparameters(const Point& point) const {
  const Observation seen = observation(point);
  std::vector<Hyperparameter> named = seen.hyperparameters();
  std::ranges::move(latent_->hyperparameters(latent_point(point), seen.warp()), std::back_inserter(named));
  return named;
}

Strings Model::warnings(const Point& point) const {
  Strings all = latent_->warnings(latent_point(point));
  const ParameterBounds limits = Observation::bounds(spec_, schema_, latent_->noise_floor(Objective::elbo));
  const LikelihoodKind& kind = likelihood_of(spec_);
  const std::vector<ObservationParameter> parameters = likelihood_parameters(spec_, schema_);
  for (Index j = 0; j < std::ssize(parameters); ++j) {
    const std::string& name = parameters[j].name;
    const bool is_low = limits.is_at_lower(j, point.theta[j]);
    if (!is_low && !limits.is_at_upper(j, point.theta[j])) continue;
    // Only a GP that is held back by its inducing inputs gains from less noise than its floor.
    if (name == "noise_variance" && is_low && latent_->noise_floor(Objective::elbo) < 1e-12) continue;
    std::string remedy = "Look for wild or tied values of the target, or try another --likelihood";
    if (name == "noise_variance" && is_low)
      remedy = "For data without noise, give --inducing as many as there are rows";
    if (name == "dof" && !is_low) remedy = "--likelihood gaussian fits as well";
    if (name == "dispersion" && kind.is_discrete() && !is_low)
      remedy = fmt::format(
          "--likelihood {} fits as well",
          kind.support == Support::binary ? "logistic" : kind.name.substr(0, kind.name.find("negative")) + "poisson");
    if (name.ends_with("_cutpoint")) remedy = "The shares lack a 0 or a 1. Without both, beta fits as well";
    if (name == "zero_probability" && is_low) remedy = "A likelihood without extra zeros fits as well";
    if (name == "power") remedy = is_low ? "For counts, use negative-binomial" : "Without zeros, gamma fits as well";
    all.push_back(fmt::format("{} ended at its {} bound. {}.", name, is_low ? "lower" : "upper", remedy));
  }
  return all;
}

}  // namespace lgm
