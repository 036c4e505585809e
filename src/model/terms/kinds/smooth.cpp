// s(x) and te(x, z): P-splines and their tensor products, with one curve for each level of a factor in `by`. Theta is
// a log sd for each curve and margin, and Q = sum over the margins of S / sd^2.
//
// That leaves constants and lines free, so they are columns among the fixed effects instead. A stiff penalty holds them
// at zero here, which centres the smooth over the data without making its rows dense. As in mgcv, the constant is left
// to the intercept, unless `by` is a number.
#include "core/error.hpp"
#include "core/linalg.hpp"
#include "data/formula_columns.hpp"
#include "model/terms/copies.hpp"
#include "model/terms/margins.hpp"
#include "model/terms/splines.hpp"
#include "model/terms/term.hpp"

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
struct SmoothShape {
  SmoothShape(const TermCall& call, const Schema& schema, const Record& structure) : curves{call.label} {
    for (Index k = 0; k < std::ssize(call.margins); ++k) {
      columns.push_back(column_of(schema, call.inputs[k]));
      const Basis along = spline_basis(margins.emplace_back(margin_splines(call, structure, k)), columns[k]);
      splines = k == 0 ? along : product(along, splines);
      free *= margins.back().is_cyclic() ? 1 : 2;
    }
    size = splines.size;
    if (!call.by) return;
    const Index by = column_of(schema, *call.by);
    (schema.columns[by].has_levels() ? by_factor : by_number) = by;
    if (by_number) return;
    curves = schema.columns[by].levels;
    for (std::string& level : curves) level.insert(0, call.label + "=");
    splines = product(factor_basis(schema, by, -1), splines);
  }

  [[nodiscard]] Index curve_of(const Rows& rows, Index i) const {
    return by_factor ? std::min(static_cast<Index>(rows.column(*by_factor)[i]), std::ssize(curves) - 1) : 0;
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
  Basis splines{};  ///< Those of all the curves, without any multiplier.
  Index size = 1;   ///< The weights of one curve.
  Index free = 1;   ///< The free functions of one curve.
};

/// The free functions of each curve, centred on the training rows. Only a smooth that multiplies a number has the
/// constant.
NamedColumns free_columns(const std::string& label, const SmoothShape& shape, const Matrix& centres) {
  const Index first = shape.by_number ? 0 : 1;
  const Index width = shape.free - first;
  const Index size = std::ssize(shape.curves) * width;
  const auto fill = [=](const Rows& rows, const BasisState& /*state*/, EntriesRef out) {
    for (Index slot = 0; slot < width; ++slot) {
      for (Index i = 0; i < rows.count(); ++i) {
        const Index curve = shape.curve_of(rows, i);
        if (shape.by_factor) out.weights(i, slot) = static_cast<std::int32_t>(curve * width + slot);
        out.values(i, slot) =
            shape.free_function(rows, i, first + slot) - (first + slot == 0 ? 0 : centres(first + slot, curve));
      }
    }
  };
  const auto names = [size, width, curves = shape.curves] {
    Strings all;
    for (Index j = 0; j < size; ++j) all.push_back(fmt::format("{}.free{}", curves[j / width], j % width + 1));
    return all;
  };
  return {label, {size, width, !shape.by_factor, fill}, names, NamedColumns::unscaled(size)};
}

/// The prior of a smooth.
class Roughness {
 public:
  Roughness(const TermSource& source, SmoothShape shape)
      : inputs_(source.call.inputs),
        shape_(std::move(shape)),
        masses_(source.structure.matrix("masses")),
        by_scale_(source.structure.number("by_scale")) {
    eigenvalues_.resize(shape_.size, margins());
    for (Index k = 0, stride = 1; k < margins(); stride *= shape_.margins[k++].size()) {
      const Splines& margin = shape_.margins[k];
      Spectrum spectrum = symmetric_spectrum(margin.penalty() / across(k));
      spectrum.values.head(margin.null_space().cols()).setZero();
      for (Index j = 0; j < shape_.size; ++j) eigenvalues_(j, k) = spectrum.values[j / stride % margin.size()];
      eigenvectors_ = kronecker(spectrum.vectors, eigenvectors_);
      null_space_ = kronecker(margin.null_space(), null_space_);
    }
    for (Index curve = 0; curve < curves(); ++curve)
      stiff_log_determinant_ += 2 * log_abs_determinant(inner_product(constraints(curve), null_space_));
  }

  [[nodiscard]] std::vector<Component> components(ConstSpan theta, double unit) const {
    std::vector<Component> all;
    for (Index k = 0; k < std::ssize(theta); ++k) {
      all.push_back({fmt::format("roughness[{}{}]", shape_.curves[k / margins()],
                                 margins() > 1 ? " along " + inputs_[k % margins()].label : ""),
                     unit * std::exp(theta[k]) / by_scale_, Component::Kind::roughness});
    }
    return all;
  }

  /// One penalty for each entry of theta, and then the stiff one.
  [[nodiscard]] std::vector<PenaltyEntry> penalties() const {
    std::vector<PenaltyEntry> all;
    const auto add = [&](Index curve, Index penalty, const Matrix& matrix) {
      for (Index i = 0; i < matrix.rows(); ++i) {
        for (Index j = 0; j <= i; ++j) {
          if (matrix(i, j) != 0)
            all.push_back(PenaltyEntry::at(curve * shape_.size + i, curve * shape_.size + j, penalty, matrix(i, j)));
        }
      }
    };
    for (Index k = 0; k < margins(); ++k) {
      Matrix penalty = Matrix::Ones(1, 1);
      for (Index other = 0; other < margins(); ++other) {
        const Splines& margin = shape_.margins[other];
        penalty = kronecker(other == k ? margin.penalty() : Matrix::Identity(margin.size(), margin.size()), penalty);
      }
      for (Index curve = 0; curve < curves(); ++curve) add(curve, curve * margins() + k, penalty / across(k));
    }
    for (Index curve = 0; curve < curves(); ++curve) add(curve, curves() * margins(), outer_square(constraints(curve)));
    return all;
  }

  [[nodiscard]] PriorScales scales(ConstSpan theta) const {
    PriorScales scales{joined((-2 * as_vector(theta)).array().exp(), Vector::Ones(1)), stiff_log_determinant_};
    for (Index curve = 0; curve < curves(); ++curve) {
      const Eigen::ArrayXd sums = scaled_eigenvalues(theta, curve).rowwise().sum();
      scales.log_determinant += (sums > 0).select(sums.log(), 0).sum();
    }
    return scales;
  }

  /// The margins' penalties have the same eigenvectors, and the pulls have no part in their common null space.
  [[nodiscard]] Matrix pull_products(ConstSpan theta, const Vector& mean) const {
    Matrix products = Matrix::Zero(std::ssize(theta), std::ssize(theta));
    const Matrix coordinates = inner_product(eigenvectors_, mean.reshaped(shape_.size, curves()));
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
  [[nodiscard]] Index curves() const { return std::ssize(shape_.curves); }
  [[nodiscard]] Index margins() const { return std::ssize(shape_.margins); }
  /// A margin's penalty is the mean over this many lines of weights.
  [[nodiscard]] double across(Index margin) const {
    return static_cast<double>(shape_.size) / static_cast<double>(shape_.margins[margin].size());
  }

  [[nodiscard]] Matrix scaled_eigenvalues(ConstSpan theta, Index curve) const {
    return eigenvalues_ *
           (-2 * as_vector(theta).segment(curve * margins(), margins())).array().exp().matrix().asDiagonal();
  }

  /// The stiff penalty is CC' for this C. Its first column takes the mean of the curve over the rows. Any stiffness
  /// gives the same fit, but adds its inverse to the variance of the intercept. The upper limit keeps w'CC'w accurate.
  [[nodiscard]] Matrix constraints(Index curve) const {
    const double rows = masses_.col(curve).sum();
    const auto count = static_cast<double>(shape_.size);
    const Vector shares = rows > 0 ? Vector(masses_.col(curve) / rows) : Vector::Constant(shape_.size, 1 / count);
    return std::sqrt(std::clamp(1e5 * rows, 1e5, 1e9) * count) * (shares.array() + 1e-9 / count).matrix().asDiagonal() *
           null_space_;
  }

  std::vector<Variable> inputs_;
  SmoothShape shape_;
  Matrix masses_;  ///< For each curve, the sum of each spline over the rows.
  double by_scale_;
  Matrix eigenvalues_;  ///< A column for each margin's penalty.
  Matrix eigenvectors_ = Matrix::Ones(1, 1);
  Matrix null_space_ = Matrix::Ones(1, 1);
  double stiff_log_determinant_ = 0;
};

/// The prior in which each curve's margins have one roughness per unit of their columns. A margin that is r times as
/// long has an sd r^2 times as large, since a roughness is per the whole range.
Prior with_one_roughness(const Prior& each, const Matrix& ranges, const Strings& curves) {
  const Index margins = ranges.cols();
  Vector shifts = 2 * (ranges.row(1) - ranges.row(0)).array().log();
  shifts.array() -= shifts.mean();
  const Index count = std::ssize(curves);
  Matrix map = Matrix::Zero(count * margins, count);
  for (Index k = 0; k < map.rows(); ++k) map(k, k / margins) = 1;
  const auto expanded = [=](ConstSpan theta) -> Vector {
    return map.lazyProduct(as_vector(theta)) + shifts.replicate(count, 1);
  };
  Prior out{.block = each.block, .penalties = each.penalties};
  out.add_theta(count, each.start[0], each.bounds.lower[0], each.bounds.upper[0]);
  out.scales = [=](ConstSpan theta) {
    const Vector all = expanded(theta);
    return each.scales(entries(all));
  };
  out.pull_products = [=](ConstSpan theta, const Vector& mean) {
    const Vector all = expanded(theta);
    return congruence(map, each.pull_products(entries(all), mean));
  };
  out.components = [=](ConstSpan theta, double unit) {
    const Vector all = map.lazyProduct(as_vector(theta));
    const std::vector<Component> by_margin = each.components(entries(all), unit);
    std::vector<Component> own;
    for (Index k = 0; k < count; ++k)
      own.push_back({"roughness[" + curves[k] + "]", by_margin[k * margins].value, Component::Kind::roughness});
    return own;
  };
  return out;
}

Term make_smooth(const TermSource& source) {
  const SmoothShape shape(source.call, source.schema, source.structure);
  const auto roughness = std::make_shared<const Roughness>(source, shape);
  Prior prior{.block = shape.splines.size,
              .penalties = std::bind_front(&Roughness::penalties, roughness),
              .scales = std::bind_front(&Roughness::scales, roughness),
              .components = std::bind_front(&Roughness::components, roughness),
              .pull_products = std::bind_front(&Roughness::pull_products, roughness)};
  // A sine of one period and the amplitude 1 has a second derivative of about 30.
  prior.add_theta(std::ssize(shape.curves) * std::ssize(shape.margins), source.log_unit + 2,
                  source.log_unit + std::log(1e-3), source.log_unit + std::log(1e6));
  if (source.call.is_isotropic) prior = with_one_roughness(prior, source.structure.matrix("ranges"), shape.curves);
  const double by_scale = source.structure.number("by_scale");
  const auto multiplied = [&](const Basis& basis) {
    return shape.by_number ? product(number_basis(source.schema, *shape.by_number, 0, by_scale), basis) : basis;
  };
  NamedColumns free = free_columns(source.call.label, shape, source.structure.matrix("centres"));
  free.basis = multiplied(free.basis);
  return {source.call.label,
          Term::Kind::smooth,
          multiplied(shape.splines),
          prior,
          [curves = shape.curves, size = shape.size] { return numbered_weights(curves, size); },
          0,
          Matrix::Constant(1, 1, 1 / by_scale),
          shape.curves,
          free};
}

Record survey_smooth(const TermSource& source, const Survey& survey, const Observation& /*observation*/) {
  constexpr Index kMostCurves = 300;
  constexpr Index kMostCurveWeights = 2000;
  const TermCall& call = source.call;
  Record structure = survey_margins(source, survey);
  const SmoothShape basis(call, source.schema, structure);
  const Index curves = std::ssize(basis.curves);
  if (curves > kMostCurves || basis.size > kMostCurveWeights) {
    refuse_option("formula", "gives {} {} curve(s) of {} weights, but the limits are {} and {}.{}", call.label, curves,
                  basis.size, kMostCurves, kMostCurveWeights,
                  curves > kMostCurves ? "\nFor many groups, write s(x, g, bs = \"fs\")." : "");
  }
  const Index weights = curves * basis.size;
  const Vector sums =
      survey.sum(weights + curves * basis.free, [&](const Rows& rows, const Vector& counts, Scatter& out) {
        const RowEntries found = basis.splines(rows);
        for (Index i = 0; i < rows.count(); ++i) {
          for (Index slot = 0; slot < found.values.cols(); ++slot)
            *out[found.weights(i, slot)] += counts[i] * found.values(i, slot);
          for (Index k = 0; k < basis.free; ++k)
            *out[weights + basis.curve_of(rows, i) * basis.free + k] += counts[i] * basis.free_function(rows, i, k);
        }
      });
  // As in mgcv, every curve is centred on all the rows, so that a factor's own effect compares its levels at the same
  // x.
  const Vector masses = sums.head(weights).reshaped(basis.size, curves).rowwise().sum();
  Vector centres = sums.tail(curves * basis.free).reshaped(basis.free, curves).rowwise().sum();
  centres /= std::max(centres[0], 1e-300);
  const double by_scale = basis.by_number ? root_mean_square(source.schema.columns[*basis.by_number]) : 1;
  structure.set_matrix("masses", masses.replicate(1, curves));
  return structure.set_matrix("centres", centres.replicate(1, curves)).set("by_scale", by_scale);
}

}  // namespace

TermDefinition smooth_definition() { return {survey_smooth, make_smooth}; }

}  // namespace lgm
