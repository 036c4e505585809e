// ar1(t | g): each group has a stationary first-order autoregression over the whole numbers t, from its first to its
// last. Theta is the log of the marginal sd, and the atanh of the correlation rho between neighbouring steps.
//
//   Q = (I + rho^2 diag(neighbours - 1) - rho adjacency) / (sd^2 (1 - rho^2))
#include "core/error.hpp"
#include "data/formula_columns.hpp"
#include "data/text/dates.hpp"
#include "model/additive/grouping.hpp"
#include "model/additive/term_kinds.hpp"

namespace lgm {
namespace {

void require_whole_step(const std::string& label, double time) {
  if (time != std::floor(time) || std::abs(time) > 0x1p52)
    refuse_option("formula", "has {}, whose steps must be whole numbers, but one is {}. Use floor() or round().", label,
                  time);
}

class Ar1Term final : public Term {
 public:
  explicit Ar1Term(const TermSource& source)
      : Term(source.call.label),
        call_(source.call),
        time_(column_of(source.schema, source.call.inputs[0])),
        is_date_(source.schema.columns[time_].domain == Domain::time),
        grouping_(source.call.grouping, source.schema, source.structure),
        first_times_(source.structure.vector("first_times")) {
    for (const double length : source.structure.vector("lengths"))
      starts_.push_back(starts_.back() + static_cast<Index>(length));
  }

  [[nodiscard]] Kind kind() const override { return Kind::random; }
  [[nodiscard]] Index size() const override { return starts_.back(); }
  [[nodiscard]] Index width() const override { return 1; }
  [[nodiscard]] Index groups() const override { return call_.grouping.empty() ? 0 : grouping_.size(); }

  [[nodiscard]] WeightLabels weight_labels() const override {
    WeightLabels labels;
    for (Index group = 0; const std::string& name : grouping_.names()) {
      const std::string prefix = groups() == 0 ? "" : fmt::format("{}={}:", label_of(call_.grouping), name);
      for (Index step = 0; step < length(group); ++step) {
        const double time = first_times_[group] + static_cast<double>(step);
        labels.levels.push_back(
            fmt::format("{}{}={}", prefix, call_.inputs[0].label, is_date_ ? format_time(time) : fmt::to_string(time)));
      }
      ++group;
    }
    return labels;
  }

  /// Beyond the ends of a chain, a row is a forecast from the nearer end.
  void fill(const Rows& rows, ConstSpan theta, TermEntries out) const override {
    const double variance = std::exp(2 * theta[0]);
    for (Index i = 0; i < rows.count(); ++i) {
      require_whole_step(label(), rows.column(time_)[i]);
      const Index group = grouping_.group_of(rows, i);
      if (group >= 0 && length(group) > 0) {
        const double step = rows.column(time_)[i] - first_times_[group];
        const double nearest = std::clamp(step, 0.0, static_cast<double>(length(group) - 1));
        out.weights(i, 0) = static_cast<std::int32_t>(starts_[group] + static_cast<Index>(nearest));
        out.values(i, 0) = step == nearest ? 1 : std::pow(std::tanh(theta[1]), std::abs(step - nearest));
      }
      out.unseen[i] += variance * (1 - square(out.values(i, 0)));
    }
  }

  void fill_as_new(const Rows& /*rows*/, ConstSpan theta, TermEntries out) const override {
    out.unseen.array() += std::exp(2 * theta[0]);
  }

  [[nodiscard]] Vector start(double log_unit) const override { return Eigen::Vector2d(start_of_log_sd(log_unit), 0.5); }

  [[nodiscard]] ParameterBounds bounds(double log_unit) const override {
    ParameterBounds bounds;
    append_log_sds(bounds, 1, log_unit);
    append_correlations(bounds, 1);
    return bounds;
  }

  [[nodiscard]] std::vector<Component> components(ConstSpan theta, double unit) const override {
    return {{"sd[" + label() + "]", unit * std::exp(theta[0])},
            {"cor[" + label() + "]", std::tanh(theta[1]), Component::Kind::correlation}};
  }

  [[nodiscard]] std::vector<PenaltyEntry> penalties() const override {
    std::vector<PenaltyEntry> all;
    for (Index group = 0; group < grouping_.size(); ++group) {
      for (Index j = starts_[group]; j < starts_[group + 1]; ++j) {
        const int neighbours = (j > starts_[group] ? 1 : 0) + (j + 1 < starts_[group + 1] ? 1 : 0);
        all.push_back(PenaltyEntry::at(j, j, 0, 1));
        if (neighbours != 1) all.push_back(PenaltyEntry::at(j, j, 1, neighbours - 1));
        if (j > starts_[group]) all.push_back(PenaltyEntry::at(j, j - 1, 2, -1));
      }
    }
    return all;
  }

  [[nodiscard]] PriorScales scales(ConstSpan theta) const override {
    const double rho = std::tanh(theta[1]);
    const double inflation = square(std::cosh(theta[1]));  // This is 1 / (1 - rho^2).
    Index links = 0;
    for (Index group = 0; group < grouping_.size(); ++group) links += std::max<Index>(length(group) - 1, 0);
    return {Eigen::Vector3d(1, rho * rho, rho) * inflation * std::exp(-2 * theta[0]),
            -2 * theta[0] * static_cast<double>(size()) + static_cast<double>(links) * std::log(inflation)};
  }

 private:
  [[nodiscard]] Index length(Index group) const { return starts_[group + 1] - starts_[group]; }

  TermCall call_;
  Index time_;
  bool is_date_;
  Grouping grouping_;
  Vector first_times_;
  std::vector<Index> starts_{0};
};

Record survey_chains(const TermSource& source, const Survey& survey, const Observation& /*observation*/) {
  // A step without a row costs as much as any other, so a long chain must have rows at a fair share of its steps.
  const double most_steps = std::clamp(20 * static_cast<double>(survey.rows()), 1e6, 2e7);
  const TermCall& call = source.call;
  Record structure = Grouping::survey(call.grouping, survey);
  const Grouping grouping(call.grouping, source.schema, structure);
  const Index time = column_of(source.schema, call.inputs[0]);
  const Index groups = grouping.size();
  // The last value is the largest that is no whole number, so that the message is the same on any ranks.
  const Vector most = survey.maximum_of_all(2 * groups + 1, [&](const Rows& rows, Vector& out) {
    for (Index i = 0; i < rows.count(); ++i) {
      const Index group = grouping.group_of(rows, i);
      const double value = rows.column(time)[i];
      out[group] = std::max(out[group], -value);
      out[groups + group] = std::max(out[groups + group], value);
      if (value != std::floor(value)) out[2 * groups] = std::max(out[2 * groups], value);
    }
  });
  if (most[2 * groups] > -kInfinity) require_whole_step(call.label, most[2 * groups]);
  const Vector lengths = (most.segment(groups, groups) + most.head(groups)).array().max(-1) + 1;
  if (lengths.sum() > most_steps)
    refuse_option("formula",
                  "has {}, which spans {:.0f} steps, but {} rows can have at most {:.0f}: each step is a weight, with "
                  "a row or without.\nCount the time in coarser steps, as in ar1(t %/% 900).",
                  call.label, lengths.sum(), survey.rows(), most_steps);
  if (lengths.maxCoeff() < 2) refuse_option("formula", "has {}, but no group has two different steps.", call.label);
  return structure.set_vector("first_times", (lengths.array() > 0).select(-most.head(groups), 0))
      .set_vector("lengths", lengths);
}

}  // namespace

TermDefinition ar1_definition() {
  return {survey_chains,
          [](const TermSource& source) -> std::unique_ptr<Term> { return std::make_unique<Ar1Term>(source); }};
}

}  // namespace lgm
