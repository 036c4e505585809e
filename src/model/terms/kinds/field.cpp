// field(u, v): a Matern field of smoothness 1 on a square lattice, interpolated bilinearly (Lindgren, Rue and Lindstrom
// 2011). Theta is the log of the marginal sd, and the log of kappa in units of the lattice. With the Laplacian L,
//
//   Q = tau (kappa^2 I + L)^2,   tau = 1 / (4 pi kappa^2 sd^2).
#include <numbers>

#include "core/error.hpp"
#include "data/formula_columns.hpp"
#include "model/terms/term.hpp"

namespace lgm {
namespace {

class Lattice {
 public:
  explicit Lattice(const TermSource& source)
      : label_(source.call.label),
        columns_{column_of(source.schema, source.call.inputs[0]), column_of(source.schema, source.call.inputs[1])},
        origin_(source.structure.vector("origin")),
        spacing_(source.structure.number("spacing")),
        wide_(source.structure.integer("wide")),
        high_(source.structure.integer("high")) {}

  static Term make(const TermSource& source) {
    const auto lattice = std::make_shared<const Lattice>(source);
    Prior prior{.block = lattice->size(),
                .penalties = std::bind_front(&Lattice::penalties, lattice),
                .scales = std::bind_front(&Lattice::scales, lattice),
                .components = std::bind_front(&Lattice::components, lattice),
                .pull_products = std::bind_front(&Lattice::pull_products, lattice)};
    prior.add_log_sds(1, source.log_unit);
    prior.start[0] = source.log_unit - 0.3;
    // The range starts at a fifth of the lattice, and stays between one cell and twenty times the lattice.
    const auto side = static_cast<double>(std::max(lattice->wide_, lattice->high_));
    prior.add_theta(1, std::log(5 * kRangeTimesKappa / side), std::log(kRangeTimesKappa / (20 * side)),
                    std::log(kRangeTimesKappa));
    return {source.call.label,
            Term::Kind::smooth,
            {prior.block, 4, false, std::bind_front(&Lattice::fill, lattice)},
            prior,
            std::bind_front(&Lattice::weight_labels, lattice)};
  }

 private:
  [[nodiscard]] Index size() const { return wide_ * high_; }

  [[nodiscard]] WeightLabels weight_labels() const {
    WeightLabels labels;
    for (Index i = 0; i < wide_; ++i) {
      for (Index j = 0; j < high_; ++j) {
        labels.levels.push_back(fmt::format("{}[{:.10g}, {:.10g}]", label_,
                                            origin_[0] + spacing_ * static_cast<double>(i),
                                            origin_[1] + spacing_ * static_cast<double>(j)));
      }
    }
    return labels;
  }

  /// Beyond the lattice, a row is predicted from the nearest point of its edge, by the field's correlation with that.
  void fill(const Rows& rows, const BasisState& state, EntriesRef out) const {
    const ConstSpan theta = state.theta;
    for (Index row = 0; row < rows.count(); ++row) {
      const double u = (rows.column(columns_[0])[row] - origin_[0]) / spacing_;
      const double v = (rows.column(columns_[1])[row] - origin_[1]) / spacing_;
      const double near_u = std::clamp(u, 0.0, static_cast<double>(wide_ - 1));
      const double near_v = std::clamp(v, 0.0, static_cast<double>(high_ - 1));
      double correlation = 1;
      if (u != near_u || v != near_v) {
        const double distance = std::clamp(std::exp(theta[1]) * std::hypot(u - near_u, v - near_v), 1e-9, 100.0);
        correlation = std::min(1.0, distance * std::cyl_bessel_k(1.0, distance));
        out.unseen[row] += std::exp(2 * theta[0]) * (1 - square(correlation));
      }
      const Index i = std::min(static_cast<Index>(near_u), wide_ - 2);
      const Index j = std::min(static_cast<Index>(near_v), high_ - 2);
      const double along_u = near_u - static_cast<double>(i);
      const double along_v = near_v - static_cast<double>(j);
      for (Index corner = 0; corner < 4; ++corner) {
        out.weights(row, corner) = static_cast<std::int32_t>((i + corner / 2) * high_ + j + corner % 2);
        out.values(row, corner) =
            correlation * (corner / 2 == 1 ? along_u : 1 - along_u) * (corner % 2 == 1 ? along_v : 1 - along_v);
      }
    }
  }

  [[nodiscard]] std::vector<Component> components(ConstSpan theta, double unit) const {
    return {{"sd[" + label_ + "]", unit * std::exp(theta[0])},
            {"range[" + label_ + "]", spacing_ * kRangeTimesKappa * std::exp(-theta[1]), Component::Kind::length}};
  }

  /// The penalty matrices I, L and L^2.
  [[nodiscard]] std::vector<PenaltyEntry> penalties() const {
    std::vector<PenaltyEntry> all;
    for (Index node = 0; node < size(); ++node) {
      all.push_back(PenaltyEntry::at(node, node, 0, 1));
      std::map<Index, double> of_square;
      each_in_laplacian(node, [&](Index middle, double first) {
        if (middle <= node) all.push_back(PenaltyEntry::at(node, middle, 1, first));
        each_in_laplacian(middle, [&](Index other, double second) {
          if (other <= node) of_square[other] += first * second;
        });
      });
      for (const auto& [other, value] : of_square) all.push_back(PenaltyEntry::at(node, other, 2, value));
    }
    return all;
  }

  /// The eigenvalues of L are the sums of those of its two directions, 2 - 2 cos(pi j / n).
  [[nodiscard]] PriorScales scales(ConstSpan theta) const {
    const auto eigenvalues = [](Index count) -> Eigen::ArrayXd {
      const auto n = static_cast<double>(count);
      return (2 * (Eigen::ArrayXd::LinSpaced(count, 0, n - 1) * (std::numbers::pi / (2 * n))).sin()).square();
    };
    const double kappa2 = std::exp(2 * theta[1]);
    const Eigen::ArrayXd upwards = eigenvalues(high_) + kappa2;
    double log_determinant = static_cast<double>(size()) * std::log(tau(theta));
    for (const double across : eigenvalues(wide_)) log_determinant += 2 * (upwards + across).log().sum();
    return {tau(theta) * Eigen::Vector3d(square(kappa2), 2 * kappa2, 1), log_determinant};
  }

  /// With K = kappa^2 I + L, the pulls are tau K times -2 K m and 2 (kappa^2 I - L) m, and Q^-1 = K^-2 / tau.
  [[nodiscard]] Matrix pull_products(ConstSpan theta, const Vector& mean) const {
    Vector curved = Vector::Zero(size());
    for (Index node = 0; node < size(); ++node)
      each_in_laplacian(node, [&](Index other, double value) { curved[node] += value * mean[other]; });
    const Vector of_sd = -2 * (std::exp(2 * theta[1]) * mean + curved);
    const Vector of_kappa = 2 * (std::exp(2 * theta[1]) * mean - curved);
    return tau(theta) *
           Matrix{{of_sd.squaredNorm(), of_sd.dot(of_kappa)}, {of_sd.dot(of_kappa), of_kappa.squaredNorm()}};
  }

  /// At the range, the correlation has fallen to about 0.14.
  static constexpr double kRangeTimesKappa = 2 * std::numbers::sqrt2;

  static double tau(ConstSpan theta) { return std::exp(-2 * (theta[0] + theta[1])) / (4 * std::numbers::pi); }

  /// Calls visit(column, value) for each entry in a row of L.
  template <class Visit>
  void each_in_laplacian(Index node, Visit visit) const {
    double degree = 0;
    const auto link = [&](bool exists, Index other) {
      if (!exists) return;
      visit(other, -1.0);
      degree += 1;
    };
    link(node >= high_, node - high_);
    link(node % high_ > 0, node - 1);
    link(node % high_ + 1 < high_, node + 1);
    link(node + high_ < size(), node + high_);
    visit(node, degree);
  }

  std::string label_;
  std::array<Index, 2> columns_;
  Vector origin_;
  double spacing_;
  Index wide_;
  Index high_;
};

/// The lattice has four cells for each row, within limits, so that rows seldom share a cell. Its margin keeps the data
/// away from the edge, where the field's variance is too large.
Record survey_lattice(const TermSource& source, const Survey& survey, const Observation& /*observation*/) {
  constexpr double kFewestCells = 2500;
  constexpr double kMostChosenCells = 100'000;
  constexpr double kMostNodes = 4e6;
  constexpr double kLeastMargin = 4;
  const TermCall& call = source.call;
  const auto [left, right] = survey.range(column_of(source.schema, call.inputs[0]));
  const auto [bottom, top] = survey.range(column_of(source.schema, call.inputs[1]));
  if (left == right || bottom == top)
    refuse_option("formula", "has {}, but one of its columns is constant.", call.label);
  const double cells = std::clamp(4 * static_cast<double>(survey.rows()), kFewestCells, kMostChosenCells);
  const double longer = std::max(right - left, top - bottom);
  // The second bound is for a strip, whose nodes are mostly margin.
  const double spacing = call.spacing.value_or(
      std::max(std::sqrt((right - left) * (top - bottom) / cells), longer * 4 * kLeastMargin / cells));
  const double margin = std::max(kLeastMargin, std::ceil(std::min(right - left, top - bottom) / spacing / 40));
  const double wide = std::ceil((right - left) / spacing) + 2 * margin + 1;
  const double high = std::ceil((top - bottom) / spacing) + 2 * margin + 1;
  if (wide * high > kMostNodes)
    refuse_option("formula", "gives {} a lattice of {:.3g} nodes, but at most {:.0f} fit. Choose a larger spacing.",
                  call.label, wide * high, kMostNodes);
  Record structure;
  structure.set_vector("origin", Eigen::Vector2d(left - margin * spacing, bottom - margin * spacing))
      .set("spacing", spacing);
  return structure.set("wide", static_cast<Index>(wide)).set("high", static_cast<Index>(high));
}

}  // namespace

TermDefinition field_definition() { return {survey_lattice, Lattice::make}; }

}  // namespace lgm
