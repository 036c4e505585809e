// What `select` compares, and what it has found so far.
#pragma once

#include "predict/row_losses.hpp"

namespace lgm {

enum class Criterion { holdout, cv, evidence, loo };
inline Strings names_of(Criterion) { return {"holdout", "cv", "evidence", "loo"}; }

struct Candidate {
  /// The options in which the candidates differ, with this one's values as the user wrote them.
  std::vector<std::pair<std::string, std::string>> values;
  Spec spec;  ///< Without the paths of the data.

  [[nodiscard]] std::string label() const;
};

/// One line of the table. Risks are means per row, or per held-out token.
struct CandidateRisk {
  double risk;
  double standard_error;
  double difference;  ///< This risk minus the lowest risk.
  double difference_error;
};

/// A trial fits one candidate on the training rows of one fold. Trials go through all the candidates, fold by fold.
struct Comparison {
  static constexpr double kTiedNats = 3;

  Criterion criterion = Criterion::holdout;
  Index folds = 1;              ///< The parts into which the rows are split; `holdout` scores only the first.
  std::string fold_column;      ///< If it is not empty, its values decide the folds.
  bool folds_in_order = false;  ///< Whether they are times, and not groups.
  std::vector<Candidate> candidates;

  Index scored = 0;
  // A row for each candidate, and a column for each bin.
  Matrix losses;
  Matrix weights;
  Vector passes;
  Vector unconverged;     ///< How many of each candidate's trials did not converge.
  Record leading_topics;  ///< For a topic model: the best candidate's so far, from which the last fit starts.

  Comparison() = default;
  Comparison(Criterion by, Index parts, std::vector<Candidate> among);

  [[nodiscard]] Index size() const { return std::ssize(candidates); }
  [[nodiscard]] Index trials() const { return size() * (criterion == Criterion::cv ? folds : 1); }
  [[nodiscard]] bool holds_out() const { return criterion == Criterion::holdout || criterion == Criterion::cv; }
  [[nodiscard]] bool is_decided() const { return scored == trials(); }
  /// The candidate of the fit that is under way.
  [[nodiscard]] Index current() const { return is_decided() ? chosen() : scored % size(); }
  void add(const BinnedLosses& bins, double trial_passes, bool converged);

  /// The risks of the candidates that have finished all their trials.
  [[nodiscard]] std::vector<CandidateRisk> table() const;
  /// The candidate with the lowest risk. A candidate that differs from it only by fewer topics or fewer parameters of
  /// the likelihood wins if it loses at most kTiedNats over all the scored rows, about what a needless parameter can
  /// gain by chance. A rule in standard errors would not do: one outlier makes a huge difference with an equally huge
  /// error.
  [[nodiscard]] Index chosen() const;

  [[nodiscard]] Record save() const;
  static Comparison load(const Record& record);
};

}  // namespace lgm
