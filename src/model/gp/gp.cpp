#include "model/gp/gp.hpp"

#include <mutex>
#include "core/error.hpp"
#include "core/linalg.hpp"
#include "model/gp/gp_evaluator.hpp"
#include "model/gp/gp_tiles.hpp"
#include "model/linear_form.hpp"
#include "model/terms/linear_predictor.hpp"

namespace lgm {
namespace {

constexpr double kMostCollapsedVariance = 100;
constexpr double kMostSoftmaxVariance = 400;  // Beyond it, the quadrature takes a softmax for an argmax.
constexpr double kSdOfLogLengthscales = 1;

class Gp final : public Latent {
 public:
  Gp(const Spec& spec, const Schema& schema, const Record& structure)
      : spec_(spec),
        shape_(spec, schema, structure),
        unit_(variance_of_z(spec, schema)),
        ties_lengthscales_(structure.has("ties_lengthscales")),
        last_jitter_(structure.has("last_jitter") ? std::optional(structure.number("last_jitter")) : std::nullopt) {}

  [[nodiscard]] std::string name() const override {
    return fmt::format("GP {}with {} inducing inputs{}, kernel {}",
                       shape_.functions > 1 ? fmt::format("of {} functions ", shape_.functions) : "", shape_.inducing,
                       shape_.covers_inputs ? ", one at each distinct input" : "", spec_.gp.kernel);
  }
  [[nodiscard]] Index size() const override { return shape_.functions * shape_.inducing; }
  [[nodiscard]] bool has_conditional_variance() const override { return true; }
  [[nodiscard]] bool has_full_curvature(CovarianceForm /*form*/) const override { return true; }

  [[nodiscard]] ParameterBounds bounds(const Vector& theta) const override {
    ParameterBounds bounds;
    bounds.append(1, -kInfinity, kInfinity,
                  spec_.intercept && !spec_.is_fixed(Fixed::mean) && !spec_.is_categorical() ? std::sqrt(unit_) : 0);
    bounds.append(kernel_bounds(theta));
    const Vector resolution = shape_.kernel.resolution(shape_.kernel_part(theta), shape_.inputs);
    const Vector scale = resolution.transpose().replicate(shape_.inducing, 1).reshaped() *
                         (spec_.is_fixed(Fixed::inducing) || shape_.covers_inputs ? 0 : 1);
    bounds.append(
        {Vector::Constant(scale.size(), -kInfinity), Vector::Constant(scale.size(), kInfinity), scale, scale.size()});
    return bounds;
  }

  /// Where the inducing inputs cover the data, the cost of the jitter keeps the noise up. But `direct` could trade all
  /// the noise for latent variance.
  [[nodiscard]] double noise_floor(Objective objective) const override {
    return shape_.covers_inputs && !is_predictive(objective) ? 1e-14 : Latent::noise_floor(objective);
  }

  /// A few labels say little about each of many lengthscales, so those of a factor are drawn towards their mean.
  double theta_penalty(const Vector& theta, Span gradient) const override {
    double penalty = 0;
    for (const Kernel::Factor& factor : shape_.kernel.factors) {
      const Index first = shape_.kernel_block.first + factor.first;
      Vector gaps = theta.segment(first, ties_lengthscales_ ? factor.lengthscales() : 1);
      for (Index k = 0; k < gaps.size(); ++k) gaps[k] -= std::log(shape_.kernel.layout[factor.first + k].spread);
      gaps = (gaps.array() - gaps.mean()) / kSdOfLogLengthscales;
      penalty += gaps.squaredNorm() / 2;
      for (Index k = 0; k < gaps.size(); ++k) gradient[first + k] += gaps[k] / kSdOfLogLengthscales;
    }
    return penalty;
  }

  [[nodiscard]] std::vector<Vector> revivals(const Vector& theta) const override {
    std::vector<Vector> all;
    for (const Vector& parameters : shape_.kernel.revivals(shape_.kernel_part(theta), unit_))
      all.emplace_back(theta).segment(shape_.kernel_block.first, shape_.kernel_block.size) = parameters;
    return all;
  }

  /// The inducing inputs are not counted, since the GP prior does not depend on them.
  [[nodiscard]] Index numbers_from_data(const Vector& /*theta*/) const override {
    const Index count = shape_.kernel.size;
    if (spec_.starts_warm()) return 1 + count;
    const bool seeks_period = std::ranges::any_of(shape_.kernel.layout, [](const Kernel::Parameter& each) {
      return each.kind == Kernel::Parameter::Kind::period && !each.start;
    });
    const bool starts_known = spec_.data.standardize || (spec_.gp.lengthscale && spec_.gp.kernel_variance);
    return (spec_.intercept ? 1 : 0) + (spec_.is_fixed(Fixed::kernel) && starts_known && !seeks_period ? 0 : count);
  }

  /// Chooses q's mean so that the new posterior mean of f matches the old one at the new inducing inputs.
  [[nodiscard]] Point transport(Point point, const Vector& theta) const override {
    const auto before = factor_at(point.theta);
    const auto after = factor_at(theta);
    if (before->inverse.size() == 0 || after->inverse.size() == 0)
      return {point.form, point.mean, point.cov_factor, theta};
    const auto variance = [&](const Vector& at) { return shape_.kernel.total_variance(shape_.kernel_part(at)); };
    const Matrix weights = times_each(before->inverse.transpose(), point.mean);
    Matrix values = values_at_inducing(shape_, point.theta, theta, weights);
    Matrix shift = before->jitter * variance(point.theta) * weights;
    shift.col(0).array() += shape_.mean_part(point.theta) - shape_.mean_part(theta);
    values += shift;
    point.cov_factor *= std::sqrt(variance(point.theta) / variance(theta));
    return {point.form, times_each(after->inverse, values.reshaped()).reshaped(), std::move(point.cov_factor), theta};
  }

  [[nodiscard]] std::unique_ptr<LatentEvaluator> adopt(const Query& query, const Vector& theta,
                                                       const Record& prepared) const override {
    return std::make_unique<GpEvaluator>(shape_, query, theta, prepared);
  }

  [[nodiscard]] std::any tile_context() const override { return &shape_; }

  [[nodiscard]] std::unique_ptr<LatentEvaluator> begin(const Query& query, const Point& point) const override {
    auto factor = factor_at(point.theta);
    return factor->inverse.size() > 0 ? std::make_unique<GpEvaluator>(shape_, query, point, std::move(factor))
                                      : nullptr;
  }

  [[nodiscard]] std::vector<Hyperparameter> hyperparameters(const Point& point, const Warp& warp) const override {
    const Warp::Moments mean = warp.latent(shape_.mean_part(point.theta), 1);
    std::vector<Hyperparameter> named = shape_.kernel.hyperparameters(shape_.kernel_part(point.theta), mean.sd);
    if (!spec_.is_categorical()) named.insert(named.begin(), {"mean", mean.mean});
    named.push_back({"jitter", jitter_at(point)});
    return named;
  }

  [[nodiscard]] Strings warnings(const Point& point) const override {
    Strings all = reached_bounds(point.theta);
    const double jitter = jitter_at(point);
    if (jitter > std::max(shape_.jitter, spec_.gp.jitter)) {
      all.push_back(
          fmt::format("the jitter grew from {:g} to {:g}, since the inducing inputs' kernel matrix is nearly singular.",
                      shape_.jitter, jitter));
    }
    return all;
  }

  /// The weights are those of k(x, Z), so that a sum over rows needs no product with L^-T for each of them.
  [[nodiscard]] LinearForm linear_form(const Point& point, const PredictorPart& part) const override {
    constexpr double kLogOfNothing = -200;
    const Matrix& inverse = factor_at(point.theta)->inverse;
    ResidualProcess process{&shape_.kernel, as_vector(shape_.kernel_part(point.theta)),
                            shape_.inducing_part(point.theta), inverse, [this](const Rows& rows) {
                              Matrix x;
                              shape_.inputs.fill(rows, x);
                              return x;
                            }};
    for (Index t = 0; const std::string& label : term_labels()) {
      if (part.only && label != *part.only) process.parameters[t] = kLogOfNothing;
      ++t;
    }
    const auto cross = [process](const Rows& rows, Index /*function*/) {
      return Design::of(process.gram(process.inputs(rows), process.inducing).leftCols(process.inducing.rows()));
    };
    LinearForm form{shape_.functions, part.only ? 0 : shape_.mean_part(point.theta), {}, cross, {{0, process}}};
    for (Index k = 0; k < shape_.functions; ++k) {
      const Point own = shape_.functions > 1 ? point.block(k) : point;
      form.blocks.push_back(dense_posterior(
          inverse.transpose() * own.mean, own.form == CovarianceForm::point
                                              ? Matrix::Zero(own.size(), 1).eval()
                                              : inner_product(inverse, own.in_form(CovarianceForm::full).cov_factor)));
    }
    return form;
  }

  [[nodiscard]] Strings term_labels() const override { return shape_.kernel.term_labels(); }

  [[nodiscard]] double find_jitter(const Point& point) const override { return factor_at(point.theta)->jitter; }

  [[nodiscard]] Record describe(const Point& point) const override {
    Record record;
    record.set("jitter", jitter_at(point)).set("input", Labels{shape_.inputs.names(), "input"});
    record.set_matrix("inducing_inputs", shape_.inputs.in_units(shape_.inducing_part(point.theta)),
                      shape_.functions > 1 ? "inducing" : "weight", "input");
    return record;
  }

 private:
  [[nodiscard]] ParameterBounds kernel_bounds(const Vector& theta) const {
    ParameterBounds bounds = shape_.kernel.bounds(shape_.kernel_part(theta), unit_, shape_.is_exact);
    // Under `collapsed`, a binary GP's kernel variance could grow without bound, as conditional variance replaces the
    // link's own noise. Quadrature costs more as it grows, so it is capped.
    const bool is_capped =
        spec_.objective.kind == Objective::collapsed && likelihood_of(spec_).support == Support::binary;
    for (Index t = 0; (is_capped || spec_.is_categorical()) && t < std::ssize(shape_.kernel.terms); ++t) {
      if (!shape_.kernel.layout[t].most)
        bounds.upper[t] = std::log(is_capped ? kMostCollapsedVariance : kMostSoftmaxVariance);
    }
    if (spec_.is_fixed(Fixed::kernel)) bounds.scale.setZero();
    return bounds;
  }

  /// A variance at its least, or a lengthscale at its most, only says that the data have no use for that part.
  [[nodiscard]] Strings reached_bounds(const Vector& theta) const {
    using Kind = Kernel::Parameter::Kind;
    const ParameterBounds bounds = kernel_bounds(theta);
    const ConstSpan parameters = shape_.kernel_part(theta);
    std::vector<Index> sources;
    const std::vector<Hyperparameter> named = shape_.kernel.hyperparameters(parameters, 1, &sources);
    Strings all;
    for (std::size_t k = 0; k < named.size(); ++k) {
      const Index j = sources[k];
      const Kernel::Parameter& each = shape_.kernel.layout[j];
      const bool is_low = bounds.is_at_lower(j, parameters[j]) && (each.kind != Kind::variance || each.least);
      const bool is_high = bounds.is_at_upper(j, parameters[j]) && (each.kind != Kind::lengthscale || each.most);
      if ((!is_low && !is_high) || (k > 0 && sources[k - 1] == j)) continue;
      all.push_back(
          fmt::format("{} ended at its {} bound, which limits the fit. Move the bound in --kernel, with {}{}VALUE.",
                      named[k].name, is_low ? "lower" : "upper",
                      each.kind == Kind::variance ? "variance" : (each.kind == Kind::period ? "period" : "lengthscale"),
                      is_low ? ">=" : "<="));
    }
    return all;
  }

  [[nodiscard]] std::shared_ptr<const InducingFactor> factor_at(const Vector& theta) const {
    const std::scoped_lock lock(caching_);
    if (!latest_ || latest_->theta != theta) latest_ = std::make_shared<InducingFactor>(factor_inducing(shape_, theta));
    return latest_;
  }
  [[nodiscard]] double jitter_at(const Point& point) const { return last_jitter_ ? *last_jitter_ : find_jitter(point); }

  const Spec& spec_;
  GpShape shape_;
  double unit_;
  bool ties_lengthscales_;
  std::optional<double> last_jitter_;  ///< At the stored model's theta. NaN if a stop left no time to find it.
  mutable std::mutex caching_;
  mutable std::shared_ptr<const InducingFactor> latest_;  ///< A cache, since consecutive passes often share theta.
};

}  // namespace

std::unique_ptr<Latent> make_gp(const Spec& spec, const Schema& schema, const Record& structure) {
  return std::make_unique<Gp>(spec, schema, structure);
}

}  // namespace lgm
