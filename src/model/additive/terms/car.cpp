// car(g, graph = FILE): Leroux's conditional autoregression over areas. Theta is the log sd, and the logit of the
// dependence lambda. With the graph's adjacency W and its degrees D,
//
//   Q = (lambda (D - W) + (1 - lambda) I) / sd^2.
#include "core/sparse_cholesky.hpp"
#include "data/formula_columns.hpp"
#include "model/additive/term_kinds.hpp"

namespace lgm {
namespace {

class CarTerm final : public Term {
 public:
  explicit CarTerm(const TermSource& source)
      : Term(source.call.label),
        name_(source.call.grouping[0].label),
        column_(column_of(source.schema, source.call.grouping[0])),
        areas_(source.schema.columns[column_]) {}

  [[nodiscard]] Kind kind() const override { return Kind::random; }
  [[nodiscard]] Index size() const override { return std::ssize(areas_.levels); }
  [[nodiscard]] Index width() const override { return 1; }
  [[nodiscard]] Index groups() const override { return size(); }

  [[nodiscard]] WeightLabels weight_labels() const override {
    WeightLabels labels{areas_.levels};
    for (std::string& level : labels.levels) level.insert(0, name_ + "=");
    return labels;
  }

  void fill(const Rows& rows, ConstSpan theta, TermEntries out) const override {
    for (Index i = 0; i < rows.count(); ++i) {
      const auto area = static_cast<std::int32_t>(rows.column(column_)[i]);
      if (area == size()) {
        out.unseen[i] += island_variance(theta);
        continue;
      }
      out.weights(i, 0) = area;
      out.values(i, 0) = 1;
    }
  }

  void fill_as_new(const Rows& /*rows*/, ConstSpan theta, TermEntries out) const override {
    out.unseen.array() += island_variance(theta);
  }

  [[nodiscard]] Vector start(double log_unit) const override { return Eigen::Vector2d(start_of_log_sd(log_unit), 0); }

  [[nodiscard]] ParameterBounds bounds(double log_unit) const override {
    ParameterBounds bounds;
    append_log_sds(bounds, 1, log_unit);
    bounds.append(1, -12, 12, 1);
    return bounds;
  }

  [[nodiscard]] std::vector<Component> components(ConstSpan theta, double unit) const override {
    return {{"sd[" + label() + "]", unit * std::exp(theta[0])},
            {"dependence[" + label() + "]", 1 / (1 + std::exp(-theta[1])), Component::Kind::share}};
  }

  /// They are I and D - W.
  [[nodiscard]] std::vector<PenaltyEntry> penalties() const override {
    std::vector<PenaltyEntry> all;
    for (Index j = 0; j < size(); ++j) all.push_back(PenaltyEntry::at(j, j, 0, 1));
    for (const auto& [low, high] : areas_.edges) {
      all.insert(all.end(), {PenaltyEntry::at(low, low, 1, 1), PenaltyEntry::at(high, high, 1, 1),
                             PenaltyEntry::at(high, low, 1, -1)});
    }
    return all;
  }

  [[nodiscard]] PriorScales scales(ConstSpan theta) const override {
    const Vector shares = Eigen::Vector2d(1 / (1 + std::exp(theta[1])), 1 / (1 + std::exp(-theta[1])));
    const std::vector<PenaltyEntry> all = penalties();
    if (!cholesky_) cholesky_.emplace(pattern_of(all, size()));
    const bool is_definite = cholesky_->factorize(values_on(cholesky_->pattern(), all, shares));
    return {shares * std::exp(-2 * theta[0]),
            (is_definite ? cholesky_->factor().log_determinant() : kNaN) - 2 * theta[0] * static_cast<double>(size())};
  }

 private:
  /// An area outside the graph counts as one without neighbours.
  static double island_variance(ConstSpan theta) { return std::exp(2 * theta[0]) * (1 + std::exp(theta[1])); }

  std::string name_;
  Index column_;
  const Column& areas_;
  mutable std::optional<SparseCholesky> cholesky_;  ///< It keeps the symbolic analysis between calls.
};

}  // namespace

TermDefinition car_definition() {
  // The schema has the graph already, since its areas are the column's levels.
  return {[](const TermSource&, const Survey&, const Observation&) { return Record(); },
          [](const TermSource& source) -> std::unique_ptr<Term> { return std::make_unique<CarTerm>(source); }};
}

}  // namespace lgm
