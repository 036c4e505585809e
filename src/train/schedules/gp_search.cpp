#include "train/schedules/gp_search.hpp"

#include <numbers>
#include "core/random.hpp"

namespace lgm {
namespace {

constexpr std::array kLengthscaleMultiples{4.0, 1.0, 0.3, 0.1, 0.03, 0.01};
constexpr std::array kNoiseShares{0.5, 0.05, 1e-3};
constexpr std::array kWeakLengthscales{30.0, 100.0, 300.0, 1e3, 3e3, 1e4, 1e5};  // In multiples of a column's spread.

constexpr struct {
  Index screened_inputs = 512;
  Index exact_inputs = 400;      ///< The starts descend on so many inputs, if the whole sample refines the best.
  Index sparse_inputs = 256;     ///< They descend on so many if a sparse GP takes over.
  Index inputs_if_noise = 1000;  ///< They descend again on so many, if they have found nothing.
  Index scaled_starts = 3;
  Index random_starts = 4;
  Index few_inputs = 150;  ///< Below it, optima abound and steps are cheap.
  Index random_starts_if_few = 12;
  double hop_work = 2.5e7;  ///< Within the limits below, the hops are this many over the cube of the inputs.
  Index most_hops = 72;
  Index most_hops_by_column = 6;
  Index many_columns = 8;  ///< With so many lengthscales, optima often differ in which columns they switch on.
  Index fewest_hops_if_many = 6;
  Index heat_steps = 12;  ///< Every start takes these, and the finalists go on.
  Index finalists = 3;
  Index final_steps = 100;
  double tolerance = 0.01;  ///< In nats, like the next two.
  double least_revival_gain = 0.1;
  double clear_gain = 10;
  double flat_round = 2000;         ///< In multiples of the run's tolerance.
  Index most_resolved_columns = 3;  ///< In more dimensions, a sample is too sparse to show short lengthscales.
} kSearch;

/// A target that is not real-valued is replaced by a standardised stand-in on the scale of f.
ExactGp exact_gp_of(const Model& model, const SearchedKernel& shape, const Rows& sample, const Vector& theta,
                    double eta) {
  const Spec& spec = model.spec();
  const Observation observation = model.observation({.theta = theta});
  const Matrix& x = shape.inputs;
  Vector y = observation.targets(sample);
  Vector weights(sample.count());
  const std::optional<Index> noise = model.schema().find(Role::noise);
  for (Index i = 0; i < sample.count(); ++i)
    weights[i] = eta * observation.weight(sample, i) / (noise ? sample.column(*noise)[i] : 1);
  if (observation.kind().support == Support::real) {
    const bool learns_mean = !shape.mean_at || (spec.intercept && !spec.is_fixed(Fixed::mean));
    return {shape.kernel, x, y, weights, learns_mean ? std::nullopt : std::optional(theta[*shape.mean_at]),
            shape.jitter};
  }
  const std::optional<Index> trials = model.schema().find(Role::trials);
  for (Index i = 0; i < sample.count(); ++i) {
    const bool is_share = observation.kind().support == Support::closed_share;
    const double count =
        (is_share ? std::clamp(observation.target(sample, i), 0.02, 0.98) : observation.target(sample, i)) +
        (observation.kind().is_discrete() ? 0.5 : 0) +
        (observation.kind().support == Support::amount ? 0.1 * model.schema().target().mean + 1e-100 : 0);
    y[i] = observation.likelihood().link(observation.kind().support == Support::binary
                                             ? count / (1 + (trials ? sample.column(*trials)[i] : 1))
                                             : count) -
           observation.offset(sample, i);
  }
  y.array() -= y.mean();
  y *= std::sqrt(static_cast<double>(y.size())) / std::max(y.norm(), 1e-100);
  return {shape.kernel, x, y, weights, 0.0, shape.jitter};
}

}  // namespace

GpSearch::GpSearch(const Model& model, SearchedKernel kernel, const Rows& sample, const Vector& theta, double eta,
                   const Stop& stop)
    : model_(model),
      stop_(stop),
      shape_(std::move(kernel)),
      theta_(theta),
      is_real_(likelihood_of(model.spec()).support == Support::real),
      unit_(variance_of_z(model.spec(), model.schema())),
      gp_(exact_gp_of(model, shape_, sample, theta, eta)) {
  const auto part_of = [&](const Vector& all, double of_stand_in) {
    return joined(Vector::Constant(1, is_real_ ? all[0] : of_stand_in), all.segment(shape_.first, shape_.kernel.size));
  };
  const ParameterBounds all = model.bounds(theta, Objective::elbo);
  bounds_ = {part_of(all.lower, -20), part_of(all.upper, 5), part_of(all.scale, 1)};
  usual_ = present_ = part_of(theta, 0);
  if (!model.spec().starts_warm()) return;
  usual_.tail(shape_.kernel.size) =
      shape_.kernel.start(model.spec(), unit_, shape_.inputs, model.observation({.theta = theta}).targets(sample));
}

ExactGp::Fit GpSearch::evaluate(const ExactGp& gp, const Vector& at, bool with_gradient) const {
  if (stop_.is_overdue(kPatienceInStep)) throw Interrupted();
  return gp.at(at, with_gradient);
}

Vector GpSearch::allowed(const Vector& wanted) const {
  const Spec& spec = model_.spec();
  Vector result = bounds_.clip(wanted);
  for (Index j = 0; j < result.size(); ++j) {
    bool is_given = spec.likelihood.noise_variance.has_value();
    if (j > 0) {
      const Kernel::Parameter& parameter = shape_.kernel.layout[j - 1];
      is_given = parameter.start || (parameter.kind == Kernel::Parameter::Kind::variance && spec.gp.kernel_variance) ||
                 (parameter.kind == Kernel::Parameter::Kind::lengthscale && spec.gp.lengthscale);
    }
    if (is_given) result[j] = usual_[j];
    if (bounds_.scale[j] == 0) result[j] = present_[j];
  }
  return result;
}

void GpSearch::descend(const ExactGp& gp, Descent& descent, Index steps, double tolerance) const {
  constexpr Index kMostIdleSteps = 3;
  const auto free_gradient = [&](const Descent& of) {
    Vector downhill = -of.fit.gradient;
    keep_feasible(bounds_, of.at, downhill);
    return Vector(-downhill);
  };
  if (descent.fit.gradient.size() == 0) descent.fit = evaluate(gp, descent.at, true);
  if (!std::isfinite(descent.fit.loss)) descent.has_ended = true;
  for (Index step = 0, idle = 0; step < steps && !descent.has_ended; ++step) {
    const Vector gradient = free_gradient(descent);
    const Vector direction = direction_in_bounds(descent.pairs, bounds_, descent.at, gradient);
    Descent trial;
    const auto loss_at = [&](double length) {
      trial.at = bounds_.clip(descent.at + length * direction);
      trial.fit = evaluate(gp, trial.at, true);
      return trial.fit.loss;
    };
    if (!line_search(descent.fit.loss, direction.dot(gradient), descent.fit.rounding, trusted_step(bounds_, direction),
                     loss_at)) {
      descent.has_ended = descent.pairs.empty();
      descent.pairs.clear();
      continue;
    }
    idle = descent.fit.loss - trial.fit.loss < std::max(tolerance, trial.fit.rounding) ? idle + 1 : 0;
    descent.pairs.add(trial.at - descent.at, free_gradient(trial) - gradient);
    descent = {std::move(trial.at), std::move(trial.fit), std::move(descent.pairs), idle >= kMostIdleSteps};
  }
}

std::vector<Index> GpSearch::lengthscale_places() const {
  std::vector<Index> places;
  for (Index j = 0; j < shape_.kernel.size; ++j) {
    if (shape_.kernel.layout[j].kind == Kernel::Parameter::Kind::lengthscale) places.push_back(j);
  }
  return places;
}

/// In a long lengthscale l the loss is nearly linear in 1 / l^2. So its slope in log l vanishes, and a descent stalls,
/// but the slope's sign still says whether the column would help.
std::vector<Vector> GpSearch::weak_revivals(const Descent& descent) const {
  std::vector<Vector> all;
  if (descent.fit.gradient.size() == 0) return all;
  for (const double longest : kWeakLengthscales) {
    Vector at = descent.at;
    for (const Index j : lengthscale_places()) {
      if (descent.fit.gradient[1 + j] > 0)
        at[1 + j] = std::min(at[1 + j], std::log(longest * shape_.kernel.layout[j].spread));
    }
    if (at != descent.at) all.emplace_back(at.tail(shape_.kernel.size));
  }
  return all;
}

bool GpSearch::revive(const ExactGp& gp, Descent& descent) const {
  Descent best{.fit = {descent.fit.loss - kSearch.least_revival_gain - descent.fit.rounding}};
  std::vector<Vector> kernels = shape_.kernel.revivals(entries(descent.at).subspan(1), unit_);
  std::ranges::move(weak_revivals(descent), std::back_inserter(kernels));
  for (const Vector& kernel : kernels) {
    const Vector at = (bounds_.scale.array() > 0).select(bounds_.clip(joined(descent.at.head(1), kernel)), descent.at);
    ExactGp::Fit fit = evaluate(gp, at, false);
    if (fit.loss < best.fit.loss) best = {at, std::move(fit)};
  }
  if (best.at.size() == 0) return false;
  descent = std::move(best);
  return true;
}

GpSearch::Descent GpSearch::scaled_start(const ExactGp& gp, double multiple) const {
  Vector at = usual_;
  for (const Kernel::Factor& factor : shape_.kernel.factors) {
    if (!factor.is_periodic()) at.segment(1 + factor.first, factor.lengthscales()).array() += std::log(multiple);
  }
  Descent best{allowed(at)};
  for (const double share : kNoiseShares) {
    at[0] = std::log(share * unit_);
    ExactGp::Fit fit = evaluate(gp, allowed(at), false);
    if (fit.loss < best.fit.loss) best = {allowed(at), std::move(fit)};
  }
  return best;
}

std::vector<Vector> GpSearch::starts(const ExactGp& gp) const {
  std::vector<Descent> scaled;
  scaled.reserve(kLengthscaleMultiples.size());
  for (const double multiple : kLengthscaleMultiples) scaled.push_back(scaled_start(gp, multiple));
  std::ranges::stable_sort(scaled, {}, [](const Descent& each) { return each.fit.loss; });
  std::vector<Vector> all{present_};
  const auto add = [&](Vector at) {
    if (!contains(all, at)) all.push_back(std::move(at));
  };
  for (Index k = 0; k < kSearch.scaled_starts; ++k) add(scaled[k].at);
  const Random random(model_.spec().solver.seed, Purpose::starts);
  for (Index k = 0; k < (gp.size() < kSearch.few_inputs ? kSearch.random_starts_if_few : kSearch.random_starts); ++k) {
    Vector at = scaled[k % 2].at;
    for (Index j = 0; j < at.size(); ++j) {
      if (j == 0 || shape_.kernel.layout[j - 1].kind != Kernel::Parameter::Kind::period)
        at[j] += 1.5 * random.normal(k, j);
    }
    add(allowed(at));
  }
  return all;
}

/// The hops take turns. One switches on a few random columns alone. The next switches some of the best's columns off,
/// and a few others on. The third gives one column a short lengthscale, with which it can explain outliers.
void GpSearch::hop(const ExactGp& gp, Descent& best) const {
  constexpr double kOff = 30;
  const std::vector<Index> columns = lengthscale_places();
  const Index count = std::ssize(columns);
  if (count < 2) return;
  const Index hops = std::clamp(static_cast<Index>(kSearch.hop_work / std::pow(gp.size(), 3)),
                                count < kSearch.many_columns ? 0 : kSearch.fewest_hops_if_many,
                                std::min(kSearch.most_hops, kSearch.most_hops_by_column * count));
  const Random random(model_.spec().solver.seed, Purpose::hops);
  for (Index k = 0, end = hops; k < end; ++k) {
    const Index turn = k % 3;
    Vector at = turn == 0 ? usual_ : best.at;
    at[0] = std::log((turn == 2 ? 0.01 : 0.1) * unit_);
    for (Index place = 0; place < count; ++place) {
      const Index j = columns[random.permuted(place, count, k)];
      const double spread = std::log(shape_.kernel.layout[j].spread);
      const bool goes_off = turn == 0 || (turn == 1 && random.uniform(k, j) < 0.3);
      at[1 + j] = goes_off ? spread + std::log(kOff) : std::min(at[1 + j], spread + std::log(kOff));
      if (turn == 2 ? place == 0 : place < std::max<Index>(3, count / 6))
        at[1 + j] = spread + (turn == 2 ? 1.5 * random.normal(k, j) - 2 : random.normal(k, j) + 0.3);
    }
    Descent trial{allowed(at)};
    descend(gp, trial, 2 * kSearch.heat_steps, kSearch.tolerance);
    if (trial.fit.loss > best.fit.loss + kSearch.clear_gain / 3) continue;
    do {
      descend(gp, trial, kSearch.final_steps, kSearch.tolerance);
    } while (revive(gp, trial));
    // A gain shows that there are many optima, so the search goes on for longer.
    if (trial.fit.loss < best.fit.loss - 1) end = std::min(k + 1 + hops, 3 * hops);
    if (trial.fit.loss < best.fit.loss) best = std::move(trial);
  }
}

/// Columns that the target does not depend on can stand in for the noise, which then falls to where it has no gradient.
/// The few inputs of the first search do not show that.
void GpSearch::trade_columns_for_noise(Descent& best) const {
  constexpr double kWeak = 8;  // A weak column's lengthscale is this many times the shortest.
  constexpr double kLonger = 3;
  const std::vector<Index> columns = lengthscale_places();
  if (gp_.size() <= kSearch.exact_inputs || columns.size() < 2) return;
  const auto relative = [&](Index j) { return std::exp(best.at[1 + j]) / shape_.kernel.layout[j].spread; };
  const double shortest = relative(std::ranges::min(columns, {}, relative));
  Vector at = best.at;
  for (const Index j : columns) at[1 + j] += relative(j) > kWeak * shortest ? std::log(kLonger) : 0;
  Descent trial{allowed(at), evaluate(gp_, allowed(at), false)};
  if (trial.fit.loss < best.fit.loss + kSearch.clear_gain / 3) return;  // The weak columns explain little.
  for (at[0] = std::log(0.3 * unit_); at[0] > best.at[0]; at[0] -= std::numbers::ln10) {
    if (ExactGp::Fit fit = evaluate(gp_, allowed(at), false); fit.loss < trial.fit.loss)
      trial = {allowed(at), std::move(fit)};
  }
  descend(gp_, trial, 2 * kSearch.heat_steps, kSearch.tolerance);
  if (!(trial.fit.loss < best.fit.loss - kSearch.least_revival_gain - best.fit.rounding)) return;
  best = std::move(trial);
  best.has_ended = false;
}

Vector GpSearch::theta_of(const Descent& descent) const {
  Vector theta = theta_;
  if (!std::isfinite(descent.fit.loss)) return theta;
  const Index skipped = is_real_ ? 0 : std::ssize(shape_.kernel.terms);
  theta.segment(shape_.first + skipped, shape_.kernel.size - skipped) = descent.at.tail(shape_.kernel.size - skipped);
  if (is_real_) {
    theta[0] = descent.at[0];
    if (shape_.mean_at) theta[*shape_.mean_at] = descent.fit.mean;
  }
  return theta;
}

std::vector<GpSearch::Descent> GpSearch::optima(const ExactGp& few) const {
  const auto by_loss = [](const Descent& each) { return each.fit.loss; };
  std::vector<Descent> field;
  for (Vector& at : starts(few))
    descend(few, field.emplace_back(Descent{std::move(at)}), kSearch.heat_steps, kSearch.tolerance);
  std::ranges::stable_sort(field, {}, by_loss);
  field.resize(std::min(std::ssize(field), kSearch.finalists));
  for (Descent& each : field) descend(few, each, kSearch.final_steps, kSearch.tolerance);
  std::ranges::stable_sort(field, {}, by_loss);
  while (revive(few, field[0])) descend(few, field[0], kSearch.final_steps, kSearch.tolerance);
  hop(few, field[0]);
  return field;
}

bool GpSearch::finds_only_noise(const ExactGp& gp, const Vector& at) const {
  Vector noise = usual_;
  noise[0] = std::log(unit_);
  noise.segment(1, std::ssize(shape_.kernel.terms)).array() = std::log(1e-9 * unit_);
  return evaluate(gp, at, false).loss > evaluate(gp, noise, false).loss - kSearch.clear_gain;
}

Vector GpSearch::best_optimum() const {
  const auto by_loss = [](const Descent& each) { return each.fit.loss; };
  const ExactGp few = gp_.thinned(shape_.is_exact ? kSearch.exact_inputs : kSearch.sparse_inputs);
  std::vector<Descent> field = optima(few);
  // A rough function of a few among many columns can look like noise on the few inputs, and not on more.
  const ExactGp more = gp_.thinned(kSearch.inputs_if_noise);
  if (more.size() > few.size() && finds_only_noise(more, field[0].at)) field = optima(more);
  if (!shape_.is_exact || few.size() == gp_.size()) return theta_of(field[0]);

  // All the inputs can show a finer structure than the few, and can favour the earlier run of a warm start.
  field.push_back({present_});
  if (const std::optional<Vector> theta = shorter_start())
    field.push_back({joined(theta->head(1), theta->segment(shape_.first, shape_.kernel.size))});
  for (Descent& each : field) each.fit = evaluate(gp_, each.at, false);
  return theta_of(*std::ranges::min_element(field, {}, by_loss));
}

std::optional<Vector> GpSearch::shorter_start() const {
  const auto is_resolved = [](const Kernel::Factor& each) {
    return std::ssize(each.features) <= kSearch.most_resolved_columns;
  };
  if (std::ranges::none_of(shape_.kernel.factors, is_resolved)) return std::nullopt;
  const ExactGp few = gp_.thinned(kSearch.screened_inputs * (shape_.is_exact ? 2 : 1));
  Descent best;
  bool is_short = false;
  for (const double multiple : kLengthscaleMultiples) {
    Descent start = scaled_start(few, multiple);
    if (!(start.fit.loss < best.fit.loss - (multiple < 0.2 && !is_short ? kSearch.clear_gain : 0))) continue;
    best = std::move(start);
    is_short = multiple < 0.2;
  }
  return is_short ? std::optional(theta_of(best)) : std::nullopt;
}

GpSearch::Refined GpSearch::refine(CurvaturePairs& pairs, double tolerance) const {
  // An iteration ends with a fit of q, which costs about as much as ten steps.
  constexpr Index kSteps = 40;
  Descent descent{present_, {}, std::move(pairs)};
  descend(gp_, descent, kSteps, std::max(tolerance, kSearch.tolerance));
  if (descent.has_ended && std::isfinite(descent.fit.loss) && !revive(gp_, descent)) {
    // Among many lengthscales, small steps can go on for long, so they end when a whole round of them gains little.
    const double before = descent.fit.loss;
    descent.has_ended = false;
    descend(gp_, descent, kSteps, tolerance);
    if (before - descent.fit.loss < kSearch.flat_round * tolerance) descent.has_ended = true;
  }
  if (descent.has_ended && std::isfinite(descent.fit.loss)) trade_columns_for_noise(descent);
  pairs = std::move(descent.pairs);
  return {theta_of(descent), descent.has_ended};
}

}  // namespace lgm
