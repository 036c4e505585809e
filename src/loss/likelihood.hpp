#pragma once

#include <memory>
#include <optional>

#include "core/spec.hpp"
#include "loss/lanes.hpp"

namespace lgm {

/// p(y | f) at fixed parameters. Its loss is -log p in nats, with every constant.
class Likelihood {
 public:
  virtual ~Likelihood() = default;

  /// Fills in the members of `responses` that depend only on y: the anchor and the constants.
  virtual void prepare(Responses& responses) const = 0;
  /// The loss at f, its first two derivatives in f, and those in the parameters that `responses` asks for.
  virtual void terms(const Responses& responses, const Lanes& f, Terms& out) const = 0;

  /// The step in f at which the trapezoid rule integrates the loss, or p, to 1e-9. Infinite for a polynomial.
  [[nodiscard]] virtual double node_spacing(const Responses& responses) const = 0;
  /// The same for a bounded function of p, which follows the peak of p and so needs a finer one.
  [[nodiscard]] virtual double peak_spacing(const Responses& responses) const { return node_spacing(responses); }
  /// The rate r if the loss grows like e^r|f|, which draws its expectation far into the tail. Otherwise it is 0.
  [[nodiscard]] virtual double growth(const Responses& /*responses*/) const { return 0; }
  /// Whether the loss bends down on its way to the peak of p, so that p(y | f) N(f) can have a second mode. It must
  /// then bend by at most y / 4, and `anchor` must not be below that peak.
  [[nodiscard]] virtual bool may_have_two_modes() const { return false; }
  /// Two forms of loss allow a faster quadrature, if they have no parameters: `exponential` is a e^f + b f + c, and
  /// `sigmoid` is the loss of one logistic trial.
  enum class Form { general, exponential, sigmoid };
  [[nodiscard]] virtual Form form(const Responses& /*responses*/) const { return Form::general; }

  /// E[-log p(y | f)] for f ~ N(mean, variance). This is the loss of `elbo`. It is computed by quadrature unless
  /// overridden.
  virtual void gibbs(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const;
  /// -log E[p(y | f)], the loss of `direct`. The default quadrature needs p to have one peak in f.
  virtual void bayes(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const;

  /// Adds the weighted derivatives of the first `count` rows to the gradient in the parameters. With a
  /// `stride` above 0, each row has a gradient of its own.
  virtual void add_gradient(const Responses& responses, const Terms& terms, const Lanes& weights, Index count,
                            Span gradient, Index stride) const;

  /// The mean and variance of y. Infinite or NaN where they do not exist. `responses` must be prepared.
  virtual void moments(const Responses& responses, const Lanes& mean, const Lanes& variance, Lanes& y_mean,
                       Lanes& y_variance) const = 0;
  /// P(Y <= y | f), for a y that the likelihood can produce.
  [[nodiscard]] virtual double cdf(double y, double f, double trials) const = 0;
  /// P(Y < y | f), for a y > 0 of a likelihood that is not discrete.
  [[nodiscard]] virtual double cdf_below(double y, double f) const { return cdf(y, f, 1); }
  /// The f at which the mean of y, per trial, is `mean`.
  [[nodiscard]] virtual double link(double mean) const = 0;
  /// The noise variance, if y is f plus gaussian noise.
  [[nodiscard]] virtual std::optional<double> gaussian_noise() const { return std::nullopt; }
};

/// A share lies strictly between 0 and 1, a closed share may be either, and an amount is a number >= 0. Classes are
/// numbered from 0.
enum class Support { real, positive, amount, share, closed_share, count, binary, classes };

/// A parameter of a likelihood. It is learned on a scale on which it is unbounded.
struct LikelihoodParameter {
  /// A gap is positive, and is reported as the sum of the gaps so far. A power lies between 1 and 2.
  enum class Range { positive, gap, probability, power, any };

  std::string name;
  double start;
  double lower;
  double upper;
  Range range = Range::positive;
  Fixed part = Fixed::noise;  ///< The part of --fix that holds it.
  /// Where the data can leave it unbounded, a GLM gives its unbounded value a normal prior about 0 with this sd.
  double prior_sd = kInfinity;

  [[nodiscard]] double unbounded(double value) const;
  [[nodiscard]] double bounded(double theta) const;
};

/// A likelihood's first parameter as other programs give it: the parameter to the power `exponent`.
struct OtherTerm {
  const char* name = nullptr;
  double exponent = 1;
  const char* meaning = nullptr;
};

struct LikelihoodKind {
  std::string name;
  Support support;
  /// Any noise or dispersion comes first, and any probability of a zero last. Classes add their own; see Observation.
  std::vector<LikelihoodParameter> parameters;
  std::unique_ptr<Likelihood> (*make)(ConstSpan parameters);  ///< Null for the softmax.
  /// Whether the estimate of f moves with the parameters, so that standard errors must allow for theirs.
  bool is_coupled = false;
  bool takes_censoring = false;
  bool has_closed_forms = false;  ///< Under every objective, which only the plain gaussian has.
  bool knows_density_peak = false;
  bool is_truncated = false;  ///< Whether its counts start at 1.
  /// Zeros that arise whatever f is: beside those that f gives, or in their place.
  enum class OwnZeros { none, inflated, hurdle } own_zeros = OwnZeros::none;
  OtherTerm other_term = {};

  [[nodiscard]] bool is_discrete() const {
    return support == Support::count || support == Support::binary || support == Support::classes;
  }
  /// Whether it is a density but for a probability at 0, and perhaps at 1.
  [[nodiscard]] bool has_atoms() const { return support == Support::amount || support == Support::closed_share; }
  [[nodiscard]] bool is_gaussian() const { return has_closed_forms; }
  [[nodiscard]] bool is_ordinal() const { return support == Support::classes && make != nullptr; }
  /// Whether the largest p(y | f) is known, as the smoothed loss needs.
  [[nodiscard]] bool has_known_peak() const { return is_discrete() || knows_density_peak; }
  [[nodiscard]] bool has_scale() const { return !parameters.empty() && parameters[0].part == Fixed::noise; }
  [[nodiscard]] bool has(const std::string& parameter) const;
};

/// The lowest and the highest of the ordered classes that some training row had.
struct UsedClasses {
  Index lowest;
  Index highest;
};

/// An ordinal row's loss has a slope in the cut below its class, and one in the cut above.
inline constexpr Index kOrdinalSlopes = 2;
/// An ordinal likelihood whose cut above the lowest used class is 0. The gaps below that cut must be held fixed.
std::unique_ptr<Likelihood> make_ordinal_among(const LikelihoodKind& kind, ConstSpan log_gaps, UsedClasses used);

const std::vector<LikelihoodKind>& likelihood_kinds();
const LikelihoodKind& likelihood_named(const std::string& name);
/// Under censoring, or with a noise that varies, the gaussian is of a more general kind.
const LikelihoodKind& likelihood_of(const Spec& spec);

}  // namespace lgm
