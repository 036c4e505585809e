// a():b(), such as a field that moves in time. Its covariance is the product of theirs, and Q = Q_a (x) Q_b. The first
// factor, which is the time if there is one, has the sd 1.
#include "cluster/memory.hpp"
#include "core/error.hpp"
#include "model/terms/copies.hpp"
#include "model/terms/kronecker.hpp"

namespace lgm {
namespace {

Term make_factor(const TermSource& source, const Record& structure, Index k) {
  const Record& own = structure.group(k == 0 ? "slow" : "fast");
  return make_term({source.call.factors[k], source.spec, source.schema, own, k == 0 ? 0 : source.log_unit});
}

/// (a'u + e)(b'v + f) leaves e (b'v + f) + a'u f without a weight.
JointNormal product_unseen(const Term& slow, const Term& fast, const Rows& rows, const BasisState& state) {
  const auto [first, second] = state.split(slow.prior.start.size());
  const AlikeRows of_slow(rows, slow.columns);
  const AlikeRows of_fast(rows, fast.columns);
  const Columns a = rows.picked(of_slow.firsts);
  const Columns b = rows.picked(of_fast.firsts);
  const JointNormal e = unseen_of(slow, Rows(a), first);
  const JointNormal f = unseen_of(fast, Rows(b), second);
  JointNormal sum = JointNormal::zero(rows.count());
  if (e.normals > 0) sum = separable(e, of_slow.of_row, carried_by(fast, Rows(b), second) + f, of_fast.of_row);
  if (f.normals > 0) sum = sum + separable(carried_by(slow, Rows(a), first), of_slow.of_row, f, of_fast.of_row);
  return sum;
}

Term make_product(const TermSource& source) {
  Term slow = make_factor(source, source.structure, 0);
  const Term fast = make_factor(source, source.structure, 1);
  // Its further log sds are now relative to the first.
  for (Index k = 1; k < slow.prior.start.size(); ++k) {
    if (!std::isnan(slow.prior.log_units[k])) slow.prior.start[k] -= slow.prior.start[0];
  }
  slow.prior.start[0] = slow.prior.bounds.scale[0] = 0;
  slow.prior.log_units.setConstant(kNaN);
  slow.prior.components = [all = slow.prior.components](ConstSpan theta, double unit) {
    std::vector<Component> others = all(theta, unit);
    others.erase(others.begin());
    return others;
  };
  const auto labels = [slow = slow.labels, fast = fast.labels] {
    WeightLabels all;
    for (const Strings seconds = fast().levels; const std::string& first : slow().levels) {
      for (const std::string& second : seconds)
        all.levels.push_back(first.empty() || second.empty() ? "" : fmt::format("{}:{}", first, second));
    }
    return all;
  };
  Term term{source.call.label, slow.kind == Term::Kind::random ? slow.kind : fast.kind,
            product(slow.basis, fast.basis, slow.prior, fast.prior), kronecker(slow.prior, fast.prior), labels};
  term.unseen = std::bind_front(product_unseen, slow, fast);
  term.describe = [slow, fast](ConstSpan theta) {
    const auto of = [](const Term& factor, ConstSpan own) {
      return factor.describe ? factor.describe(own) : fmt::format("{} levels", factor.groups);
    };
    const Index split = slow.prior.start.size();
    return fmt::format("{}; crossed with {}; its factor has {}", of(fast, theta.subspan(split)),
                       of(slow, theta.first(split)),
                       fast.prior.is_full ? fmt::format("dense blocks of {}", fast.basis.size) : "sparse blocks");
  };
  return term;
}

Record survey_product(const TermSource& source, const Survey& survey, const Observation& observation) {
  constexpr double kMostProductWeights = 2e7;
  Record structure;
  Index slices = 1;
  for (Index k = 0; k < 2; ++k) {
    // The first factor is kept small, as if the second were long.
    const Index others = k == 0 ? 30 : slices;
    structure.set_group(
        k == 0 ? "slow" : "fast",
        survey_term(
            {source.call.factors[k], source.spec, source.schema, {}, source.log_unit, source.copies, others, false},
            survey, observation));
    const Index size = make_factor(source, structure, k).basis.size;
    if (static_cast<double>(size) * static_cast<double>(slices * source.copies) > kMostProductWeights)
      refuse_option(
          "formula",
          "gives {} {} times {} weights, but a product can have at most {:.0f}.\nRound the times, as in ar1(t %/% 7).",
          source.call.label, slices * source.copies, size, kMostProductWeights);
    slices = size;
  }
  return structure;
}

}  // namespace

TermDefinition product_definition() { return {survey_product, make_product}; }

}  // namespace lgm
