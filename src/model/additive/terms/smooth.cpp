// s(x) and te(x, z): P-splines and their tensor products, with one curve for each level of a factor in `by`. Theta is
// a log sd for each curve and margin, and Q = sum over the margins of S / sd^2.
//
// That leaves constants and lines free, so they are columns among the fixed effects instead. A stiff penalty holds them
// at zero here, which centres the smooth over the data without making its rows dense. As in mgcv, the constant is left
// to the intercept, unless `by` is a number.
#include "core/error.hpp"
#include "core/linalg.hpp"
#include "data/formula_columns.hpp"
#include "model/additive/splines.hpp"
#include "model/additive/term_kinds.hpp"

namespace lgm {
namespace {

Matrix kronecker(const Matrix& slow, const Matrix& fast) {
  Matrix out(slow.rows() * fast.rows(), slow.cols() * fast.cols());
  for (Index i = 0; i < slow.rows(); ++i) {
    for (Index j = 0; j < slow.cols(); ++j)
      out.block(i * fast.rows(), j * fast.cols(), fast.rows(), fast.cols()) = slow(i, j) * fast;
  }
  return out;
}

/// The columns and the splines that both parts of a smooth read. The first margin varies fastest among the weights.
struct SmoothBasis {
  SmoothBasis(const TermCall& call, const Schema& schema, const Matrix& ranges) : curves{call.label} {
    for (Index k = 0; k < ranges.cols(); ++k) {
      columns.push_back(column_of(schema, call.inputs[k]));
      margins.emplace_back(call.margins[k], ranges(0, k), ranges(1, k));
      size *= margins.back().size();
      width *= Splines::kWidth;
      free *= margins.back().is_cyclic() ? 1 : 2;
    }
    if (!call.by) return;
    const Index by = column_of(schema, *call.by);
    (schema.columns[by].has_levels() ? by_factor : by_number) = by;
    if (by_factor) curves.clear();
    for (const std::string& level : schema.columns[by].levels) curves.push_back(call.label + "=" + level);
  }

  [[nodiscard]] Index curve_of(const Rows& rows, Index i) const {
    return by_factor ? static_cast<Index>(rows.column(*by_factor)[i]) : 0;
  }
  [[nodiscard]] double multiplier(const Rows& rows, Index i) const {
    return by_number ? rows.column(*by_number)[i] : 1;
  }

  /// The products of the margins' splines, without any multiplier.
  void fill(const Rows& rows, TermEntries& out) const {
    for (Index i = 0; i < rows.count(); ++i) {
      out.weights(i, 0) = static_cast<std::int32_t>(curve_of(rows, i) * size);
      out.values(i, 0) = 1;
      for (Index k = 0, filled = 1, stride = 1; k < std::ssize(margins);
           filled *= Splines::kWidth, stride *= margins[k++].size()) {
        const Splines::Values own = margins[k].at(rows.column(columns[k])[i]);
        for (Index slot = filled * Splines::kWidth - 1; slot >= 0; --slot) {
          out.weights(i, slot) =
              out.weights(i, slot % filled) + static_cast<std::int32_t>(stride * own.splines[slot / filled]);
          out.values(i, slot) = out.values(i, slot % filled) * own.values[slot / filled];
        }
      }
    }
  }

  /// The free function `number` is the product of the lines of those margins whose bit it has. The first is 1.
  [[nodiscard]] double free_function(const Rows& rows, Index i, Index number) const {
    double value = 1;
    for (std::size_t k = 0; k < margins.size(); ++k) {
      if (margins[k].is_cyclic()) continue;
      if (number % 2 == 1) value *= margins[k].line(rows.column(columns[k])[i]);
      number /= 2;
    }
    return value;
  }

  Strings curves;
  std::vector<Index> columns;
  std::vector<Splines> margins;
  std::optional<Index> by_factor;
  std::optional<Index> by_number;
  Index size = 1;  ///< The weights of one curve.
  Index width = 1;
  Index free = 1;  ///< The free functions of one curve.
};

class SmoothFreePart final : public FixedColumns {
 public:
  explicit SmoothFreePart(const TermSource& source)
      : label_(source.call.label),
        basis_(source.call, source.schema, source.structure.matrix("ranges")),
        centres_(source.structure.matrix("centres")),
        by_scale_(source.structure.number("by_scale")),
        first_(basis_.by_number ? 0 : 1),
        width_(basis_.free - first_) {}

  [[nodiscard]] Index size() const override { return std::ssize(basis_.curves) * width_; }
  [[nodiscard]] Strings slot_labels() const override { return Strings(width_, label_); }

  [[nodiscard]] Strings names() const override {
    Strings all;
    for (Index j = 0; j < size(); ++j)
      all.push_back(fmt::format("{}.free{}", basis_.curves[j / width_], j % width_ + 1));
    return all;
  }

  [[nodiscard]] std::vector<Index> slots() const override {
    std::vector<Index> all(size());
    for (Index j = 0; j < size(); ++j) all[j] = j % width_;
    return all;
  }

  void fill(const Rows& rows, TermEntries out) const override {
    for (Index slot = 0; slot < width_; ++slot) {
      for (Index i = 0; i < rows.count(); ++i) {
        const Index curve = basis_.curve_of(rows, i);
        const double centre = first_ + slot == 0 ? 0 : centres_(first_ + slot, curve);
        out.weights(i, slot) = static_cast<std::int32_t>(curve * width_ + slot);
        out.values(i, slot) =
            (basis_.free_function(rows, i, first_ + slot) - centre) * basis_.multiplier(rows, i) / by_scale_;
      }
    }
  }

 private:
  std::string label_;
  SmoothBasis basis_;
  Matrix centres_;
  double by_scale_;
  Index first_;
  Index width_;
};

class SmoothTerm final : public Term {
 public:
  explicit SmoothTerm(const TermSource& source)
      : Term(source.call.label),
        inputs_(source.call.inputs),
        basis_(source.call, source.schema, source.structure.matrix("ranges")),
        masses_(source.structure.matrix("masses")),
        by_scale_(source.structure.number("by_scale")) {
    eigenvalues_.resize(basis_.size, margins());
    for (Index k = 0, stride = 1; k < margins(); stride *= basis_.margins[k++].size()) {
      const Splines& margin = basis_.margins[k];
      Spectrum spectrum = symmetric_spectrum(margin.penalty() / across(k));
      spectrum.values.head(margin.null_space().cols()).setZero();
      for (Index j = 0; j < basis_.size; ++j) eigenvalues_(j, k) = spectrum.values[j / stride % margin.size()];
      eigenvectors_ = kronecker(spectrum.vectors, eigenvectors_);
      null_space_ = kronecker(margin.null_space(), null_space_);
    }
    for (Index curve = 0; curve < curves(); ++curve)
      stiff_log_determinant_ += 2 * log_abs_determinant(inner_product(constraints(curve), null_space_));
  }

  [[nodiscard]] Kind kind() const override { return Kind::smooth; }
  [[nodiscard]] Index size() const override { return curves() * basis_.size; }
  [[nodiscard]] Index width() const override { return basis_.width; }
  [[nodiscard]] Strings curve_labels() const override { return basis_.curves; }

  [[nodiscard]] WeightLabels weight_labels() const override {
    WeightLabels labels;
    for (const std::string& curve : basis_.curves)
      std::ranges::move(numbered_weights(curve, basis_.size).levels, std::back_inserter(labels.levels));
    return labels;
  }
  [[nodiscard]] Matrix to_units() const override { return Matrix::Constant(1, 1, 1 / by_scale_); }

  void fill(const Rows& rows, ConstSpan /*theta*/, TermEntries out) const override {
    basis_.fill(rows, out);
    for (Index i = 0; basis_.by_number && i < rows.count(); ++i)
      out.values.row(i) *= basis_.multiplier(rows, i) / by_scale_;
  }

  /// A sine of one period and the amplitude 1 has a second derivative of about 30.
  [[nodiscard]] Vector start(double log_unit) const override {
    return Vector::Constant(curves() * margins(), log_unit + 2);
  }

  [[nodiscard]] ParameterBounds bounds(double log_unit) const override {
    ParameterBounds bounds;
    bounds.append(curves() * margins(), log_unit + std::log(1e-3), log_unit + std::log(1e6), 1);
    return bounds;
  }

  [[nodiscard]] std::vector<Component> components(ConstSpan theta, double unit) const override {
    std::vector<Component> all;
    for (Index k = 0; k < std::ssize(theta); ++k) {
      all.push_back({fmt::format("roughness[{}{}]", basis_.curves[k / margins()],
                                 margins() > 1 ? " along " + inputs_[k % margins()].label : ""),
                     unit * std::exp(theta[k]) / by_scale_, Component::Kind::roughness});
    }
    return all;
  }

  /// There is one for each entry of theta, and then the stiff one.
  [[nodiscard]] std::vector<PenaltyEntry> penalties() const override {
    std::vector<PenaltyEntry> all;
    const auto add = [&](Index curve, Index penalty, const Matrix& matrix) {
      for (Index i = 0; i < matrix.rows(); ++i) {
        for (Index j = 0; j <= i; ++j) {
          if (matrix(i, j) != 0)
            all.push_back(PenaltyEntry::at(curve * basis_.size + i, curve * basis_.size + j, penalty, matrix(i, j)));
        }
      }
    };
    for (Index k = 0; k < margins(); ++k) {
      Matrix penalty = Matrix::Ones(1, 1);
      for (Index other = 0; other < margins(); ++other) {
        const Splines& margin = basis_.margins[other];
        penalty = kronecker(other == k ? margin.penalty() : Matrix::Identity(margin.size(), margin.size()), penalty);
      }
      for (Index curve = 0; curve < curves(); ++curve) add(curve, curve * margins() + k, penalty / across(k));
    }
    for (Index curve = 0; curve < curves(); ++curve) add(curve, curves() * margins(), outer_square(constraints(curve)));
    return all;
  }

  [[nodiscard]] PriorScales scales(ConstSpan theta) const override {
    PriorScales scales{joined((-2 * as_vector(theta)).array().exp(), Vector::Ones(1)), stiff_log_determinant_};
    for (Index curve = 0; curve < curves(); ++curve) {
      const Eigen::ArrayXd sums = scaled_eigenvalues(theta, curve).rowwise().sum();
      scales.log_determinant += (sums > 0).select(sums.log(), 0).sum();
    }
    return scales;
  }

  /// The margins' penalties have the same eigenvectors, and the pulls have no part in their common null space.
  [[nodiscard]] std::optional<Matrix> pull_products(ConstSpan theta, const Vector& mean) const override {
    Matrix products = Matrix::Zero(std::ssize(theta), std::ssize(theta));
    const Matrix coordinates = inner_product(eigenvectors_, mean.reshaped(basis_.size, curves()));
    for (Index curve = 0; curve < curves(); ++curve) {
      const Matrix values = scaled_eigenvalues(theta, curve);
      const Eigen::ArrayXd sums = values.rowwise().sum();
      const Vector weights = (sums > 0).select(4 * coordinates.col(curve).array().square() / sums, 0);
      products.block(curve * margins(), curve * margins(), margins(), margins()) =
          inner_product(values, weights.asDiagonal() * values);
    }
    return products;
  }

 private:
  [[nodiscard]] Index curves() const { return std::ssize(basis_.curves); }
  [[nodiscard]] Index margins() const { return std::ssize(basis_.margins); }
  /// A margin's penalty is the mean over this many lines of weights.
  [[nodiscard]] double across(Index margin) const {
    return static_cast<double>(basis_.size) / static_cast<double>(basis_.margins[margin].size());
  }

  [[nodiscard]] Matrix scaled_eigenvalues(ConstSpan theta, Index curve) const {
    return eigenvalues_ *
           (-2 * as_vector(theta).segment(curve * margins(), margins())).array().exp().matrix().asDiagonal();
  }

  /// The stiff penalty is CC' for this C. Its first column takes the mean of the curve over the rows. Any stiffness
  /// gives the same fit, but adds its inverse to the variance of the intercept. The upper limit keeps w'CC'w accurate.
  [[nodiscard]] Matrix constraints(Index curve) const {
    const double rows = masses_.col(curve).sum();
    const auto count = static_cast<double>(basis_.size);
    const Vector shares = rows > 0 ? Vector(masses_.col(curve) / rows) : Vector::Constant(basis_.size, 1 / count);
    return std::sqrt(std::clamp(1e5 * rows, 1e5, 1e9) * count) * (shares.array() + 1e-9 / count).matrix().asDiagonal() *
           null_space_;
  }

  std::vector<Variable> inputs_;
  SmoothBasis basis_;
  Matrix masses_;  ///< For each curve, the sum of each spline over the rows.
  double by_scale_;
  Matrix eigenvalues_;  ///< They have a column for each margin's penalty.
  Matrix eigenvectors_ = Matrix::Ones(1, 1);
  Matrix null_space_ = Matrix::Ones(1, 1);
  double stiff_log_determinant_ = 0;
};

Record survey_smooth(const TermSource& source, const Survey& survey, const Observation& /*observation*/) {
  constexpr Index kMostCurves = 50;
  constexpr Index kMostCurveWeights = 2000;
  const TermCall& call = source.call;
  Matrix ranges(2, call.inputs.size());
  for (Index k = 0; k < ranges.cols(); ++k) {
    const auto [low, high] = survey.range(column_of(source.schema, call.inputs[k]));
    if (low == high) refuse_option("formula", "has {}, but {} is constant.", call.label, call.inputs[k].label);
    const std::optional<double> period = call.margins[k].period;
    ranges.col(k) = period ? Eigen::Vector2d(0, *period) : Eigen::Vector2d(low, high);
  }
  const SmoothBasis basis(call, source.schema, ranges);
  const Index curves = std::ssize(basis.curves);
  if (curves > kMostCurves || basis.size > kMostCurveWeights) {
    refuse_option("formula", "gives {} {} curve(s) of {} weights, but the limits are {} and {}.", call.label, curves,
                  basis.size, kMostCurves, kMostCurveWeights);
  }
  const Index weights = curves * basis.size;
  const Vector sums =
      survey.sum(weights + curves * basis.free, [&](const Rows& rows, const Vector& counts, Scatter& out) {
        RowEntries found(rows.count(), basis.width);
        TermEntries view = found.of({0, basis.width});
        basis.fill(rows, view);
        for (Index i = 0; i < rows.count(); ++i) {
          for (Index slot = 0; slot < basis.width; ++slot)
            *out[found.weights(i, slot)] += counts[i] * found.values(i, slot);
          for (Index k = 0; k < basis.free; ++k)
            *out[weights + basis.curve_of(rows, i) * basis.free + k] += counts[i] * basis.free_function(rows, i, k);
        }
      });
  Matrix centres = sums.tail(curves * basis.free).reshaped(basis.free, curves);
  for (Index curve = 0; curve < curves; ++curve) centres.col(curve) /= std::max(centres(0, curve), 1e-300);
  double by_scale = 1;
  if (basis.by_number)
    by_scale = std::hypot(source.schema.columns[*basis.by_number].mean, source.schema.columns[*basis.by_number].sd);
  Record structure;
  structure.set_matrix("ranges", ranges).set_matrix("masses", sums.head(weights).reshaped(basis.size, curves));
  return structure.set_matrix("centres", centres).set("by_scale", by_scale > 0 ? by_scale : 1);
}

}  // namespace

TermDefinition smooth_definition() {
  return {survey_smooth,
          [](const TermSource& source) -> std::unique_ptr<Term> { return std::make_unique<SmoothTerm>(source); },
          [](const TermSource& source) -> std::unique_ptr<FixedColumns> {
            return std::make_unique<SmoothFreePart>(source);
          }};
}

}  // namespace lgm
