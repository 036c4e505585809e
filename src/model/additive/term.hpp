// A term of an additive predictor f = A w: some columns of A, and the prior N(0, Q(theta)^-1) of their weights.
#pragma once

#include <memory>

#include "core/layout.hpp"
#include "core/point.hpp"
#include "core/sparse_symmetric.hpp"
#include "data/columns.hpp"

namespace lgm {

struct ResidualProcess;

inline constexpr Index kMostGroupEffects = 20;

/// A term's non-zeros in some rows of A. Each row has `Term::width` slots. All four start as zeros, and a slot whose
/// value stays zero is unused.
struct TermEntries {
  RefOf<std::int32_t> weights;  ///< They count from the term's first.
  MatrixRef values;
  Eigen::Ref<Vector> unseen;       ///< The variance of effects that have no weight, such as that of a new group.
  Eigen::Ref<Vector> conditional;  ///< A GP's variance given its inducing values.
};

/// The entries of some rows for any number of terms, each of which fills its own slots.
struct RowEntries {
  RowEntries(Index rows, Index width)
      : weights(MatrixOf<std::int32_t>::Zero(rows, width)),
        values(Matrix::Zero(rows, width)),
        unseen(Vector::Zero(rows)),
        conditional(Vector::Zero(rows)) {}
  TermEntries of(Part slots) {
    return {weights.middleCols(slots.first, slots.size), values.middleCols(slots.first, slots.size), unseen,
            conditional};
  }

  MatrixOf<std::int32_t> weights;
  Matrix values;
  Vector unseen;
  Vector conditional;
};

/// An entry of the lower triangle of one of the fixed matrices B_b in Q = sum_b scale_b(theta) B_b. Repeats add up.
struct PenaltyEntry {
  std::int32_t row;
  std::int32_t column;
  std::int32_t penalty;
  double value;

  static PenaltyEntry at(Index row, Index column, Index penalty, double value) {
    return {static_cast<std::int32_t>(std::max(row, column)), static_cast<std::int32_t>(std::min(row, column)),
            static_cast<std::int32_t>(penalty), value};
  }
};

struct PriorScales {
  Vector of_penalties;
  double log_determinant = 0;
};

/// A hyperparameter as users read it. Its kind gives the scale on which its interval is symmetric.
struct Component {
  /// A roughness is the prior sd of a smooth's second derivative. Unlike an sd, it may well be zero.
  enum class Kind { sd, roughness, length, correlation, share, power };
  std::string name;
  double value;
  Kind kind = Kind::sd;
};

/// The names of a term's weights. Each level has the same effects.
struct WeightLabels {
  Strings levels;
  Strings effects{""};
};

class Term {
 public:
  enum class Kind { fixed, random, smooth };

  explicit Term(std::string label) : label_(std::move(label)) {}
  virtual ~Term() = default;

  [[nodiscard]] const std::string& label() const { return label_; }
  [[nodiscard]] virtual Kind kind() const = 0;
  [[nodiscard]] virtual Index size() const = 0;
  [[nodiscard]] virtual Index width() const = 0;
  [[nodiscard]] virtual WeightLabels weight_labels() const = 0;
  /// The map from one level's weights to its effects in the units of the columns.
  [[nodiscard]] virtual Matrix to_units() const { return Matrix::Ones(1, 1); }
  /// The weights are in equal runs, each of which has degrees of freedom of its own.
  [[nodiscard]] virtual Strings curve_labels() const { return {label_}; }

  /// Theta is the term's own part, here and below. Within the training data's range, only a GP's entries depend on it.
  virtual void fill(const Rows& rows, ConstSpan theta, TermEntries out) const = 0;
  /// The same as if every row were of a group that training never saw.
  virtual void fill_as_new(const Rows& rows, ConstSpan theta, TermEntries out) const {
    fill(rows, theta, std::move(out));
  }
  /// How many groups it has. It is 0 for a term that is not about groups.
  [[nodiscard]] virtual Index groups() const { return 0; }
  [[nodiscard]] virtual bool is_gp() const { return false; }
  /// Only a GP has one.
  [[nodiscard]] virtual std::shared_ptr<const ResidualProcess> residual(ConstSpan /*theta*/) const { return nullptr; }

  /// `log_unit` is the log of the sd of the target, as the likelihood sees it.
  [[nodiscard]] virtual Vector start(double log_unit) const = 0;
  [[nodiscard]] virtual ParameterBounds bounds(double log_unit) const = 0;
  /// `unit` turns an sd of f into the data's own units.
  [[nodiscard]] virtual std::vector<Component> components(ConstSpan theta, double unit) const = 0;

  /// Q is block diagonal, with this many equal blocks. The next two describe one block.
  [[nodiscard]] virtual Index copies() const { return 1; }
  [[nodiscard]] virtual std::vector<PenaltyEntry> penalties() const = 0;
  [[nodiscard]] virtual PriorScales scales(ConstSpan theta) const = 0;
  /// r_j' Q^-1 r_k for r_k = dQ/dtheta_k mean, if that has a closed form. Otherwise Q is factorised for it.
  [[nodiscard]] virtual std::optional<Matrix> pull_products(ConstSpan /*theta*/, const Vector& /*mean*/) const {
    return std::nullopt;
  }

 private:
  std::string label_;
};

inline Strings names_of(Term::Kind) { return {"fixed", "random", "smooth"}; }

/// They are named as in s(x).1.
WeightLabels numbered_weights(const std::string& label, Index count);
SparsePattern pattern_of(const std::vector<PenaltyEntry>& penalties, Index order);
/// One block of Q for these scales.
Vector values_on(const SparsePattern& pattern, const std::vector<PenaltyEntry>& penalties, const Vector& scales);
Matrix dense_block(const std::vector<PenaltyEntry>& penalties, const Vector& scales, Index order);
/// The derivative of `Term::scales` in one entry of theta, by a difference whose relative error is about 1e-12.
PriorScales scales_slope(const Term& term, ConstSpan theta, Index entry);

// The starting values and bounds that the terms share.
inline double start_of_log_sd(double log_unit) { return log_unit - 1; }
inline void append_log_sds(ParameterBounds& bounds, Index count, double log_unit) {
  bounds.append(count, log_unit + std::log(1e-6), log_unit + std::log(1e4), 1);
}
/// A correlation is held as its atanh. Beyond this bound, Q would be too ill-conditioned for the gradient.
inline void append_correlations(ParameterBounds& bounds, Index count) { bounds.append(count, -7, 7, 1); }

}  // namespace lgm
