#pragma once

#include <memory>
#include <optional>

#include "loss/lanes.hpp"

namespace lgm {

/// p(y | f) at fixed parameters. Its loss is -log p in nats, with every constant.
class Likelihood {
 public:
  virtual ~Likelihood() = default;

  /// Fills in the members of `responses` that depend only on y: the anchor and the constants.
  virtual void prepare(Responses& responses) const = 0;
  /// The loss at f, its first two derivatives in f, and those in the log parameters that `responses` asks for.
  virtual void terms(const Responses& responses, const Lanes& f, Terms& out) const = 0;

  /// The step in f at which the trapezoid rule integrates the loss, or p, to 1e-9. Infinite for a polynomial.
  [[nodiscard]] virtual double node_spacing(const Responses& responses) const = 0;
  /// The same for a bounded function of p, which follows the peak of p and so needs a finer one.
  [[nodiscard]] virtual double peak_spacing(const Responses& responses) const { return node_spacing(responses); }
  /// Whether the loss grows like e^|f|, which draws its expectation far into the tail.
  [[nodiscard]] virtual bool grows_exponentially() const { return false; }

  /// Two forms of loss allow a faster quadrature, if they have no parameters: `exponential` is a e^f + b f + c, and
  /// `sigmoid` is the loss of one logistic trial.
  enum class Form { general, exponential, sigmoid };
  [[nodiscard]] virtual Form form(const Responses& /*responses*/) const { return Form::general; }

  /// E[-log p(y | f)] for f ~ N(mean, variance). This is the loss of `elbo`. It is computed by quadrature unless
  /// overridden.
  virtual void gibbs(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const;
  /// -log E[p(y | f)], the loss of `direct`. The default quadrature needs p to be log-concave in f.
  virtual void bayes(const Responses& responses, const Lanes& mean, const Lanes& variance, Terms& out) const;

  /// The mean and variance of y. Infinite or NaN where they do not exist.
  virtual void moments(const Lanes& trials, const Lanes& mean, const Lanes& variance, Lanes& y_mean,
                       Lanes& y_variance) const = 0;
  /// P(Y <= y | f), for a y that the likelihood can produce.
  [[nodiscard]] virtual double cdf(double y, double f, double trials) const = 0;
  /// The f at which the mean of y, per trial, is `mean`.
  [[nodiscard]] virtual double link(double mean) const = 0;
  /// The noise variance, if y is f plus gaussian noise.
  [[nodiscard]] virtual std::optional<double> gaussian_noise() const { return std::nullopt; }
};

enum class Support { real, positive, count, binary };

/// A positive parameter of a likelihood, learned through its logarithm.
struct LikelihoodParameter {
  std::string name;  ///< noise_variance, dispersion or dof.
  double start;
  double lower;
  double upper;
};

struct LikelihoodKind {
  std::string name;
  Support support;
  std::vector<LikelihoodParameter> parameters;
  std::unique_ptr<Likelihood> (*make)(ConstSpan log_parameters);

  [[nodiscard]] bool is_discrete() const { return support == Support::count || support == Support::binary; }
  /// Only this likelihood has closed forms under every objective.
  [[nodiscard]] bool is_gaussian() const { return name == "gaussian"; }
  [[nodiscard]] bool has(const std::string& parameter) const;
};

const std::vector<LikelihoodKind>& likelihood_kinds();
const LikelihoodKind& likelihood_named(const std::string& name);

}  // namespace lgm
