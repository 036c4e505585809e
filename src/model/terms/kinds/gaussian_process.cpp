// gp(x, z): a sparse GP, whose inducing inputs k-means places. InducingBasis has the basis, under which the weights are
// independent standard normals.
#include "core/error.hpp"
#include "core/linalg.hpp"
#include "model/gp/kmeans.hpp"
#include "model/terms/inducing_basis.hpp"

namespace lgm {
namespace {

Term make_gp_term(const TermSource& source) {
  const std::string& label = source.call.label;
  const auto gp = std::make_shared<const InducingBasis>(source);
  const Index size = source.structure.matrix("inducing_inputs").rows();
  Prior prior{size, 1, source.structure.vector("start")};
  prior.bounds = gp->kernel().bounds(entries(prior.start), std::exp(2 * source.log_unit));
  prior.penalties = [size] {
    std::vector<PenaltyEntry> all(size);
    for (Index j = 0; j < size; ++j) all[j] = PenaltyEntry::at(j, j, 0, 1);
    return all;
  };
  prior.scales = Prior::independent(size).scales;
  prior.pull_products = [gp](ConstSpan theta, const Vector& mean) { return outer_square(gp->pulls(theta, mean)); };
  prior.components = [gp, label](ConstSpan theta, double unit) {
    std::vector<Component> all;
    for (const auto& [name, value] : gp->kernel().hyperparameters(theta, unit / gp->by_scale())) {
      const std::string part = name == "kernel_variance" ? "" : name.substr(0, name.rfind("variance"));
      all.push_back(name.ends_with("variance")
                        ? Component{fmt::format("{}sd[{}]", part, label), std::sqrt(value)}
                        : Component{fmt::format("{}.{}", label, name), value, Component::Kind::length});
    }
    return all;
  };
  return {.label = label,
          .kind = Term::Kind::smooth,
          .basis = {size, size, true, std::bind_front(&InducingBasis::fill, gp)},
          .prior = prior,
          .labels = [label, size] { return numbered_weights({label}, size); },
          .gp = gp};
}

Record survey_inducing(const TermSource& source, const Survey& survey, const Observation& observation) {
  const InducingBasis gp(source);
  gp.kernel().require_all_used(gp.inputs());
  Columns sample = survey.sample(std::max<Index>(4096, 16 * source.call.inducing));
  std::vector<Index> own;
  for (Index i = 0; const double multiple : gp.multiples_of(Rows(sample))) {
    if (multiple != 0) own.push_back(i);
    ++i;
  }
  if (own.size() > 1) sample = sample.picked(own);
  const Matrix x = gp.inputs_of(Rows(sample));
  Record structure;
  structure.set_matrix("inducing_inputs", kmeans(x, gp.inputs().spreads(), source.call.inducing,
                                                 Random(source.spec.solver.seed, Purpose::kmeans)));
  return structure.set_vector(
      "start", gp.kernel().start(Spec(), std::exp(2 * source.log_unit), x, observation.targets(Rows(sample))));
}

}  // namespace

TermDefinition gp_term_definition() { return {survey_inducing, make_gp_term}; }

}  // namespace lgm
