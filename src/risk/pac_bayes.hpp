// The PAC-Bayes-kl inequality of Seeger (2002) and Maurer (2004), and a bound on the 0-1 error that rests on it.
#pragma once

#include <array>

#include "core/matrix.hpp"

namespace lgm {

struct PacBayes {
  static constexpr Index kFewestRows = 8;

  double rows;
  double delta;
  double price = 0;  ///< In nats: the log of the number of priors and losses among which the data chose.

  [[nodiscard]] double budget(double kl) const;
  /// An upper bound on the Gibbs risk, for a loss in [0, width] whose mean Gibbs loss on the rows is `gibbs`.
  [[nodiscard]] double bound(double gibbs, double kl, double width) const;
};

/// The classifier sign(a'm + b) is certified through N(m, s^2 I), on the loss 1[y f <= g |a|]. A row that m gets wrong
/// incurs that loss with a probability of at least Phi(t), where t = g / s.
class MarginLosses {
 public:
  static constexpr Index kMargins = 16;  ///< g = 1, 1/2, 1/4 ...
  static constexpr std::array kRatios{1.0, 1.5, 2.0, 2.5, 3.0};
  static constexpr Index kCount = kMargins * std::ssize(kRatios);

  /// Adds one row's Gibbs loss for each g and t to `sums`. `signed_mean` is y (a'm + b).
  static void add_row(double signed_mean, double feature_norm, Span sums);

  /// Adds the price of a union bound over the margins g, which define the loss. t only selects q, so it costs nothing.
  static PacBayes with_margins_paid(PacBayes inequality);

  struct Best {
    double bound;
    double margin;
    double ratio;
    double gibbs;
    double kl;
  };
  /// `mean` is m, under the prior N(0, I).
  static Best best(PacBayes inequality, const Vector& mean, ConstSpan sums);
};

}  // namespace lgm
