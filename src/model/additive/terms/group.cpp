// (1 + x | g): each group has its own p effects, with one covariance Sigma for all the groups. Theta is the log sds,
// and then, unless the bar is double, the atanh of the canonical partial correlations, row by row.
#include "core/error.hpp"
#include "core/linalg.hpp"
#include "model/additive/grouping.hpp"
#include "model/additive/model_matrix.hpp"
#include "model/additive/term_kinds.hpp"

namespace lgm {
namespace {

class GroupTerm final : public Term {
 public:
  explicit GroupTerm(const TermSource& source)
      : Term(source.call.label),
        grouping_label_(label_of(source.call.grouping)),
        grouping_(source.call.grouping, source.schema, source.structure),
        matrix_(source.call.effects, source.schema, source.structure),
        effects_(matrix_.size()),
        correlations_(source.call.is_correlated ? effects_ * (effects_ - 1) / 2 : 0) {}

  [[nodiscard]] Kind kind() const override { return Kind::random; }
  [[nodiscard]] Index size() const override { return groups() * effects_; }
  [[nodiscard]] Index width() const override { return effects_; }
  [[nodiscard]] Index groups() const override { return grouping_.size(); }
  [[nodiscard]] Index copies() const override { return groups(); }

  [[nodiscard]] WeightLabels weight_labels() const override {
    WeightLabels labels{grouping_.names(), matrix_.names()};
    for (std::string& level : labels.levels) level.insert(0, grouping_label_ + "=");
    if (labels.effects[0] == "(intercept)") labels.effects[0].clear();
    return labels;
  }

  [[nodiscard]] Matrix to_units() const override {
    Matrix map = Matrix::Zero(effects_, effects_);
    for (Index j = 0; const Index slot : matrix_.slots()) {
      map(j, j) = 1 / matrix_.scales()[slot];
      map(0, j++) -= matrix_.centres()[slot] / matrix_.scales()[slot];
    }
    return map;
  }

  void fill(const Rows& rows, ConstSpan theta, TermEntries out) const override { fill(rows, theta, out, false); }
  void fill_as_new(const Rows& rows, ConstSpan theta, TermEntries out) const override { fill(rows, theta, out, true); }

  [[nodiscard]] Vector start(double log_unit) const override {
    return joined(Vector::Constant(effects_, start_of_log_sd(log_unit)), Vector::Zero(correlations_));
  }

  [[nodiscard]] ParameterBounds bounds(double log_unit) const override {
    ParameterBounds bounds;
    append_log_sds(bounds, effects_, log_unit);
    append_correlations(bounds, correlations_);
    return bounds;
  }

  [[nodiscard]] std::vector<Component> components(ConstSpan theta, double unit) const override {
    const Matrix covariance = outer_square(product(to_units(), cov_factor(theta)));
    const Vector sds = covariance.diagonal().cwiseSqrt();
    const Strings names = matrix_.names();
    std::vector<Component> all;
    for (Index j = 0; j < effects_; ++j) {
      const std::string effect = names[j] == "(intercept)" ? "" : names[j] + " | ";
      all.push_back({fmt::format("random_sd[{}{}]", effect, grouping_label_), unit * sds[j]});
    }
    for (Index i = 1; correlations_ > 0 && i < effects_; ++i) {
      for (Index j = 0; j < i; ++j) {
        all.push_back({fmt::format("random_cor[{}, {} | {}]", names[j], names[i], grouping_label_),
                       covariance(i, j) / (sds[i] * sds[j]), Component::Kind::correlation});
      }
    }
    return all;
  }

  /// Each entry of the inverse of Sigma is the scale of a penalty of its own.
  [[nodiscard]] std::vector<PenaltyEntry> penalties() const override {
    std::vector<PenaltyEntry> all;
    for (Index i = 0; i < effects_; ++i) {
      for (Index j = 0; j <= i; ++j) all.push_back(PenaltyEntry::at(i, j, j * effects_ + i, 1));
    }
    return all;
  }

  [[nodiscard]] PriorScales scales(ConstSpan theta) const override {
    const Matrix lower = cov_factor(theta);
    return {invert_from_cholesky(lower).reshaped(), -2 * lower.diagonal().array().log().sum()};
  }

 private:
  /// The lower factor of Sigma.
  [[nodiscard]] Matrix cov_factor(ConstSpan theta) const {
    Matrix lower = Matrix::Zero(effects_, effects_);
    for (Index i = 0, next = effects_; i < effects_; ++i) {
      double rest = std::exp(theta[i]);
      for (Index j = 0; correlations_ > 0 && j < i; ++j, ++next) {
        lower(i, j) = rest * std::tanh(theta[next]);
        rest /= std::cosh(theta[next]);
      }
      lower(i, i) = rest;
    }
    return lower;
  }

  void fill(const Rows& rows, ConstSpan theta, TermEntries& out, bool is_new) const {
    RowEntries own(rows.count(), matrix_.width());
    matrix_.fill(rows, own.of({0, matrix_.width()}));
    Matrix lower;
    for (Index i = 0; i < rows.count(); ++i) {
      for (Index slot = 0; slot < matrix_.width(); ++slot) {
        if (own.values(i, slot) != 0) out.values(i, own.weights(i, slot)) = own.values(i, slot);
      }
      const Index group = is_new ? -1 : grouping_.group_of(rows, i);
      for (Index j = 0; group >= 0 && j < effects_; ++j)
        out.weights(i, j) = static_cast<std::int32_t>(group * effects_ + j);
      if (group >= 0) continue;
      if (lower.size() == 0) lower = cov_factor(theta);
      out.unseen[i] += out.values.row(i).lazyProduct(lower).squaredNorm();
      out.values.row(i).setZero();
    }
  }

  std::string grouping_label_;
  Grouping grouping_;
  ModelMatrix matrix_;
  Index effects_;
  Index correlations_;
};

Record survey_groups(const TermSource& source, const Survey& survey, const Observation& /*observation*/) {
  const TermCall& call = source.call;
  const Index effects = ModelMatrix(call.effects, source.schema, {}).size();
  if (effects < 1 || effects > kMostGroupEffects)
    refuse_option("formula", "gives each group of {} {} effects, but needs 1 to {}.", call.label, effects,
                  kMostGroupEffects);
  // Centring only changes the coordinates of a full Sigma, but it would change the meaning of a diagonal one.
  using enum ModelMatrix::Scaling;
  Record structure = ModelMatrix::survey(call.effects, survey, call.is_correlated ? centred : scaled);
  const Record groups = Grouping::survey(call.grouping, survey);
  if (groups.has("keys")) structure.set_vector("keys", groups.vector("keys"));
  if (source.spec.has_formula() && Grouping(call.grouping, source.schema, structure).size() < 2)
    refuse_option("formula", "has {}, but all the rows are in one group.", call.label);
  return structure;
}

}  // namespace

TermDefinition group_definition() {
  return {survey_groups,
          [](const TermSource& source) -> std::unique_ptr<Term> { return std::make_unique<GroupTerm>(source); }};
}

}  // namespace lgm
