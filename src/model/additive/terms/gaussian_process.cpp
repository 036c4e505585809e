// gp(x, z): a sparse GP. Its weights are the whitened values at inducing inputs Z, which k-means places. A row has the
// entries L^-1 k(Z, x), where LL' = k(Z, Z), and the rest of k(x, x) is its conditional variance. Theta is the
// kernel's.
#include "core/error.hpp"
#include "core/linalg.hpp"
#include "data/formula_columns.hpp"
#include "model/additive/term_kinds.hpp"
#include "model/gp/kmeans.hpp"
#include "model/gp/residual.hpp"

namespace lgm {
namespace {

/// The term's own columns, standardised, as a kernel sees them.
class KernelInputs {
 public:
  explicit KernelInputs(const TermSource& source)
      : own_(own_schema(source)), inputs(own_), kernel(source.call.kernel, inputs) {}

  [[nodiscard]] Matrix of(const Rows& rows) const {
    Matrix x(rows.count(), own_.width());
    for (Index c = 0; c < x.cols(); ++c) {
      const Column& column = own_.columns[c];
      for (Index i = 0; i < x.rows(); ++i) x(i, c) = (rows.column(columns_[c])[i] - column.centre) / column.scale;
    }
    return x;
  }

 private:
  Schema own_schema(const TermSource& source) {
    Schema own;
    for (const Variable& input : source.call.inputs) {
      Column& column =
          own.columns.emplace_back(source.schema.columns[columns_.emplace_back(column_of(source.schema, input))]);
      column.centre = column.mean;
      column.scale = column.sd > 0 ? column.sd : 1;
    }
    return own;
  }

  std::vector<Index> columns_;
  Schema own_;

 public:
  Inputs inputs;
  Kernel kernel;
};

class GpTerm final : public Term {
 public:
  explicit GpTerm(const TermSource& source)
      : Term(source.call.label),
        space_(source),
        inducing_(source.structure.matrix("inducing_inputs")),
        start_(source.structure.vector("start")) {}

  [[nodiscard]] Kind kind() const override { return Kind::smooth; }
  [[nodiscard]] Index size() const override { return inducing_.rows(); }
  [[nodiscard]] Index width() const override { return size(); }
  [[nodiscard]] bool is_gp() const override { return true; }
  [[nodiscard]] WeightLabels weight_labels() const override { return numbered_weights(label(), size()); }

  /// It is null if k(Z, Z) has no factor.
  [[nodiscard]] std::shared_ptr<const ResidualProcess> residual(ConstSpan theta) const override {
    constexpr double kRelativeJitter = 1e-6;
    ResidualProcess process{
        &space_.kernel, as_vector(theta), inducing_, {}, [this](const Rows& rows) { return space_.of(rows); }};
    Matrix prior = process.gram(inducing_, inducing_).leftCols(size());
    prior.diagonal().array() += kRelativeJitter * space_.kernel.total_variance(theta);
    const std::optional<Matrix> lower = cholesky(std::move(prior));
    if (!lower) return nullptr;
    process.inverse = invert_lower(*lower);
    return std::make_shared<ResidualProcess>(std::move(process));
  }

  void fill(const Rows& rows, ConstSpan theta, TermEntries out) const override {
    const auto process = residual(theta);
    if (!process) return static_cast<void>(out.values.setConstant(kNaN));
    const Matrix cross = process->gram(space_.of(rows), inducing_);
    out.values = process->whitened(cross.leftCols(size()));
    for (Index j = 0; j < size(); ++j) out.weights.col(j).setConstant(static_cast<std::int32_t>(j));
    out.conditional += (cross.col(size()) - out.values.rowwise().squaredNorm()).cwiseMax(0);
  }

  [[nodiscard]] Vector start(double /*log_unit*/) const override { return start_; }
  [[nodiscard]] ParameterBounds bounds(double log_unit) const override {
    return space_.kernel.bounds(entries(start_), std::exp(2 * log_unit));
  }

  [[nodiscard]] std::vector<Component> components(ConstSpan theta, double unit) const override {
    std::vector<Component> all;
    for (const auto& [name, value] : space_.kernel.hyperparameters(theta, unit)) {
      const bool is_variance = name.ends_with("variance");
      const std::string part = name == "kernel_variance" ? "" : name.substr(0, name.rfind("variance"));
      all.push_back(is_variance ? Component{fmt::format("{}sd[{}]", part, label()), std::sqrt(value)}
                                : Component{label() + "." + name, value, Component::Kind::length});
    }
    return all;
  }

  [[nodiscard]] std::vector<PenaltyEntry> penalties() const override {
    std::vector<PenaltyEntry> all;
    for (Index j = 0; j < size(); ++j) all.push_back(PenaltyEntry::at(j, j, 0, 1));
    return all;
  }
  [[nodiscard]] PriorScales scales(ConstSpan /*theta*/) const override { return {Vector::Ones(1)}; }

 private:
  KernelInputs space_;
  Matrix inducing_;
  Vector start_;
};

Record survey_inducing(const TermSource& source, const Survey& survey, const Observation& observation) {
  const KernelInputs space(source);
  space.kernel.require_all_used(space.inputs);
  const Columns sample = survey.sample(std::max<Index>(4096, 16 * source.call.inducing));
  const Matrix x = space.of(Rows(sample));
  Record structure;
  structure.set_matrix("inducing_inputs", kmeans(x, space.inputs.spreads(), source.call.inducing,
                                                 Random(source.spec.solver.seed, Purpose::kmeans)));
  return structure.set_vector("start", space.kernel.start(Spec(), variance_of_z(source.spec, source.schema), x,
                                                          observation.targets(Rows(sample))));
}

}  // namespace

TermDefinition gp_term_definition() {
  return {survey_inducing,
          [](const TermSource& source) -> std::unique_ptr<Term> { return std::make_unique<GpTerm>(source); }};
}

}  // namespace lgm
