#include "profile/theta_scan.hpp"
#include <numeric>

namespace lgm {
namespace {

constexpr double kRiseAt95 = 1.9207294;  // Half the 95% quantile of chi-squared with one degree of freedom.
constexpr double kNegligibleRise = 7;

struct ScanNode {
  Vector theta;
  double rise;   ///< F above its minimum.
  double slope;  ///< That of F in the entry.
  // For a log sd, the logs of the two parts of its weights' expected sum of squares, sd^2 (their number - dF / d log
  // sd).
  double log_variances;
  double log_squared_means;
};

class ThetaScanner {
 public:
  ThetaScanner(Profile& profile, const Newton& fitted, Index entry, double error)
      : profile_(profile),
        fitted_(fitted),
        entry_(entry),
        error_(error),
        log_unit_(log_unit_of(profile, entry)),
        component_(profile.theta_prior.component_of(entry)),
        is_integrated_(component_.has_value()),
        nodes_{node_at(fitted)} {}

  ThetaScan run(double drift) && {
    if (drift >= 0) march(-1);
    // The interval of an sd starts at 0 unless the evidence there is clearly lower.
    is_integrated_ = is_integrated_ || (nodes_.back().rise < kRiseAt95 && !std::isnan(log_unit_));
    std::ranges::reverse(nodes_);
    if (drift <= 0) march(1);
    return profile_.rows.cluster.from_root([&] { return summarize(); });
  }

 private:
  [[nodiscard]] ScanNode node_at(const Newton& optimizer) const {
    const ProfileIterate& at = optimizer.present().value();
    const Vector& theta = at.point.theta;
    ScanNode node{theta, at.objective() - fitted_.present().value().objective(), at.gradient[entry_], 0, 0};
    if (std::isnan(log_unit_)) return node;
    const SparsePrior::Scales slope = profile_.prior.slope(profile_.latent_part(theta), entry_ - profile_.parameters);
    const Matrix of_levels = profile_.rows.effects > 0 ? level_squares(profile_.rows, at.point.mean, 0) : Matrix();
    const double means = -SparsePrior::weigh(slope, profile_.prior.quadratics(slope, at.point.mean, 0, of_levels)) / 2;
    const double whole = -slope.log_determinant / 2 - node.slope + profile_.theta_prior.slopes(theta).gradient[entry_];
    node.log_variances = 2 * theta[entry_] + std::log(std::max(whole - means, 1e-3));
    node.log_squared_means = 2 * theta[entry_] + std::log(std::max(means, 1e-30));
    return node;
  }

  [[nodiscard]] double log_weight(const ScanNode& node) const {
    if (component_ || std::isnan(log_unit_)) return -node.rise;

    const double log_sd = node.theta[entry_] - log_unit_;
    return log_sd - profile_.theta_prior.rest_of_default(entry_, log_sd) - node.rise;
  }

  /// Each step aims to add about 0.8 to the signed root of twice the rise.
  void march(double direction) {
    constexpr Index kMostNodes = 30;
    constexpr double kTolerance = 1e-4;
    const double mode = fitted_.present().value().point.theta[entry_];
    Newton optimizer = fitted_;
    ScanNode node = node_at(fitted_);
    double heaviest = log_weight(node);
    for (Index count = 0; count < kMostNodes; ++count) {
      const double rise = std::max(node.rise, 0.0);
      double step = std::min(0.8 * std::sqrt(2 * rise + 0.3) / std::abs(node.slope),
                             rise < 0.003 && !std::isfinite(error_) ? 1.5 : 0.6);
      if (count == 0) step = std::min(step, 0.8 * error_);
      Vector theta = node.theta;
      theta[entry_] += direction * step;
      bool& is_open = is_open_[direction < 0 ? 0 : 1];
      is_open = optimizer.bounds().clip(theta) != theta;
      if (is_open || !optimizer.refit({entry_}, theta, kTolerance)) return;
      node = nodes_.emplace_back(node_at(optimizer));
      heaviest = std::max(heaviest, log_weight(node));
      const bool is_flat = (direction < 0 || std::isnan(log_unit_)) && !component_ && std::abs(node.slope) < 0.03 &&
                           std::abs(theta[entry_] - mode) > 1;
      is_open = is_flat;
      const bool is_negligible = log_weight(node) < heaviest - kNegligibleRise;
      const bool has_ended = node.rise > kRiseAt95 && (!is_integrated_ || is_negligible);
      if (profile_.rows.cluster.from_root([&] { return is_flat || has_ended; })) return;
    }
  }

  /// An even grid, with F by Hermite's cubics. Below the nodes of a default prior, F is flat.
  [[nodiscard]] std::vector<ScanNode> interpolated() const {
    constexpr double kPoints = 2000;
    const double top = nodes_.back().theta[entry_];
    const double bottom = nodes_[0].theta[entry_] - (is_integrated_ && !component_ ? 4 : 0);
    std::vector<ScanNode> all;
    std::size_t next = 1;
    for (double k = 0; k <= kPoints; ++k) {
      const double at = bottom + (top - bottom) * k / kPoints;
      while (next + 1 < nodes_.size() && nodes_[next].theta[entry_] < at) ++next;
      const ScanNode& a = nodes_[next - 1];
      const ScanNode& b = nodes_[next];
      const double width = b.theta[entry_] - a.theta[entry_];
      const double t = std::max((at - a.theta[entry_]) / width, 0.0);
      ScanNode& node = all.emplace_back(ScanNode{a.theta + t * (b.theta - a.theta)});
      node.rise =
          a.rise + t * t * (3 - 2 * t) * (b.rise - a.rise) + width * t * (1 - t) * ((1 - t) * a.slope - t * b.slope);
      node.log_variances = std::lerp(a.log_variances, b.log_variances, t) + 2 * (at - node.theta[entry_]);
      node.log_squared_means = std::lerp(a.log_squared_means, b.log_squared_means, t) + 4 * (at - node.theta[entry_]);
      node.theta[entry_] = at;
    }
    return all;
  }

  [[nodiscard]] ThetaScan summarize() const {
    constexpr double kAtZero = -100;
    constexpr double kAsGoodAsTheMode = 1e-3;
    const Vector& mode = fitted_.present().value().point.theta;
    const Vector unknown = Vector::Constant(mode.size(), kNaN);
    if (nodes_.size() < 2) return {unknown, unknown, mode[entry_], false, mode[entry_], 0};
    const std::vector<ScanNode> grid = interpolated();
    const auto along = [&](auto of) {
      return Eigen::ArrayXd::NullaryExpr(std::ssize(grid), [&](Index k) { return of(grid[k]); }).eval();
    };

    const Eigen::ArrayXd values = along([&](const ScanNode& node) { return node.theta[entry_]; });
    Eigen::ArrayXd weights = along([&](const ScanNode& node) { return log_weight(node); });
    weights = (weights - weights.maxCoeff()).exp();
    weights /= weights.sum();
    const auto nearest = [](const Eigen::ArrayXd& all, double wanted) {
      Index place = 0;
      (all - wanted).abs().minCoeff(&place);
      return place;
    };

    ThetaScan out{unknown, unknown, mode[entry_], is_integrated_};
    Eigen::ArrayXd below = weights;
    std::partial_sum(below.begin(), below.end(), below.begin());
    if (component_) {
      out.lower = grid[nearest(below, 0.025)].theta;
      out.upper = grid[nearest(below, 0.975)].theta;
      const Eigen::ArrayXd own = along(
          [&](const ScanNode& node) { return components_at(profile_.model, node.theta)[*component_].first.value; });
      out.estimate = values[nearest(own, (weights * own).sum())];
    } else {
      const auto is_inside = [](const ScanNode& node) { return node.rise < kRiseAt95; };
      if (is_integrated_ || !is_inside(grid[0])) out.lower = std::ranges::find_if(grid, is_inside)->theta;
      if (is_integrated_) out.lower[entry_] = kAtZero;
      // Where the evidence stays high to the end of its range, so does the interval of a component with one entry.
      const PlacedTerm* owner = term_of_entry(profile_, entry_);
      if (std::isnan(log_unit_) && (owner == nullptr || owner->to_units.rows() == 1)) {
        if (is_open_[0] && is_inside(grid[0])) (out.lower = grid[0].theta)[entry_] = kAtZero;
        if (is_open_[1] && is_inside(grid.back())) (out.upper = grid.back().theta)[entry_] = -kAtZero;
      }
      // Where the evidence stays high for ever, only the prior ends an sd's interval.
      if (const Index end = nearest(below, 0.975); !std::isnan(log_unit_) && values[end] > mode[entry_])
        out.upper = grid[end].theta;
      if (is_integrated_ && grid[0].rise < kAsGoodAsTheMode) out.estimate = -kInfinity;
      if (!is_inside(grid.back())) out.upper = std::find_if(grid.rbegin(), grid.rend(), is_inside)->theta;
    }
    // q at the effective value has the nodes' mean variance, and its response has the spread of their means.
    const bool is_sd = !std::isnan(log_unit_);
    const Eigen::ArrayXd variances =
        is_sd ? along([](const ScanNode& node) { return std::exp(node.log_variances); }) : values;
    const Eigen::ArrayXd means =
        is_sd ? along([](const ScanNode& node) { return std::exp(node.log_squared_means / 2); }) : values;
    const Index at = std::clamp<Index>(nearest(variances, (weights * variances).sum()), 1, std::ssize(grid) - 2);
    const double slope = (means[at + 1] - means[at - 1]) / (values[at + 1] - values[at - 1]);
    out.effective = values[at];
    out.rise = grid[at].rise;
    out.variance = std::fmin((weights * (means - (weights * means).sum()).square()).sum() / square(slope), 1.0);
    return out;
  }

  Profile& profile_;
  const Newton& fitted_;
  Index entry_;
  double error_;
  double log_unit_;
  std::optional<Index> component_;
  bool is_integrated_;
  std::array<bool, 2> is_open_{};  ///< Whether the march down, and that up, ended at a bound or on a plateau.
  std::vector<ScanNode> nodes_;    ///< In the order of the entry, once both marches have ended.
};

}  // namespace

const PlacedTerm* term_of_entry(const Profile& profile, Index entry) {
  for (const PlacedTerm& term : profile.predictor.terms()) {
    const Index own = entry - profile.parameters - term.theta.first;
    if (own >= 0 && own < term.theta.size) return &term;
  }
  return nullptr;
}

double log_unit_of(const Profile& profile, Index entry) {
  const PlacedTerm* term = term_of_entry(profile, entry);
  if (term == nullptr || term->kind != Term::Kind::random) return kNaN;
  return term->prior.log_units[entry - profile.parameters - term->theta.first];
}

ThetaScan scan_theta(Profile& profile, const Newton& fitted, Index entry, double error, double drift) {
  return ThetaScanner(profile, fitted, entry, error).run(drift);
}

}  // namespace lgm
