// ti(x, z) and s(x, g, bs = "fs"). Both take each margin's splines less their mean over the rows, in the coordinates in
// which its penalty is diagonal, so Q is diagonal too.
//
// ti() has the products of those, which leaves out the main effects. The product of the lines is a fixed effect. Theta
// is a log sd for each margin.
//
// "fs" has a curve for each group, all with one roughness. Their levels and slopes are random too, so a new group has a
// prior. Theta is the log sds of the curvature, the level and any slope.
#include "core/linalg.hpp"
#include "data/formula_columns.hpp"
#include "model/terms/copies.hpp"
#include "model/terms/margins.hpp"

namespace lgm {
namespace {

Record survey_centred_margins(const TermSource& source, const Survey& survey, const Observation& /*observation*/) {
  const TermCall& call = source.call;
  Record structure = survey_margins(source, survey);
  for (Index k = 0; k < std::ssize(call.margins); ++k) {
    const Splines splines = margin_splines(call, structure, k);
    const Basis basis = spline_basis(splines, column_of(source.schema, call.inputs[k]));
    const Vector masses = survey.sum(basis.size, [&](const Rows& rows, const Vector& counts, Scatter& out) {
      const RowEntries found = basis(rows);
      for (Index at = 0; at < found.values.size(); ++at)
        *out[found.weights(at)] += counts[at % rows.count()] * found.values(at);
    });
    // Each function has about the mean square 1. Taking off a constant leaves its penalty as it is.
    const Spectrum spectrum = symmetric_spectrum(splines.penalty());
    const Matrix free = splines.null_space();
    const auto size = static_cast<double>(basis.size);
    Matrix functions = spectrum.vectors.rightCols(basis.size - 1);
    Vector penalties = size * spectrum.values.tail(basis.size - 1);
    functions.leftCols(free.cols() - 1) = free.rightCols(free.cols() - 1);
    penalties.head(free.cols() - 1).setZero();
    functions.rowwise() -= (masses.transpose().lazyProduct(functions) / masses.sum()).eval();
    structure.set_matrix("functions" + std::to_string(k), std::sqrt(size) * functions)
        .set_vector("penalties" + std::to_string(k), penalties);
  }
  return structure;
}

/// The columns of `functions` are the weights of the margin's splines.
Basis margin_functions(const TermSource& source, Index margin, const Matrix& functions) {
  const Basis splines = spline_basis(margin_splines(source.call, source.structure, margin),
                                     column_of(source.schema, source.call.inputs[margin]));
  return {functions.cols(), functions.cols(), true,
          [splines, by_spline = transposed(functions)](const Rows& rows, const BasisState& /*state*/, EntriesRef out) {
            out.values = splines(rows).design().times(by_spline);
          }};
}

/// Q = diag(penalties / sd^2), with a column of penalties for each entry of theta.
Prior diagonal_prior(const Matrix& penalties) {
  const auto parts = [penalties](ConstSpan theta) -> Matrix {
    return penalties * (-2 * as_vector(theta)).array().exp().matrix().asDiagonal();
  };
  Prior prior{penalties.rows()};
  prior.penalties = [penalties] {
    std::vector<PenaltyEntry> all;
    for (Index at = 0; at < penalties.size(); ++at)
      all.push_back(
          PenaltyEntry::at(at % penalties.rows(), at % penalties.rows(), at / penalties.rows(), penalties(at)));
    return all;
  };
  prior.scales = [parts](ConstSpan theta) {
    return PriorScales{(-2 * as_vector(theta)).array().exp(), parts(theta).rowwise().sum().array().log().sum()};
  };
  prior.own_variances = [parts](ConstSpan theta, const RowEntries& rows) -> Vector {
    return rows.values.cwiseAbs2().lazyProduct(parts(theta).rowwise().sum().cwiseInverse().eval());
  };
  return prior;
}

void add_roughness(Prior& prior, Index count, double log_unit) {
  prior.add_theta(count, log_unit + 2, log_unit + std::log(1e-3), log_unit + std::log(1e6));
}

Term make_tensor_interaction(const TermSource& source) {
  const TermCall& call = source.call;
  Basis whole = constant_basis();
  Basis lines = constant_basis();
  Matrix penalties(1, 0);
  for (Index k = 0; k < std::ssize(call.margins); ++k) {
    const Matrix& functions = source.structure.matrix("functions" + std::to_string(k));
    whole = product(margin_functions(source, k, functions), whole);
    lines = product(margin_functions(source, k, functions.leftCols(1)), lines);
    Matrix wider(whole.size, k + 1);
    wider.leftCols(k) = penalties.replicate(functions.cols(), 1);
    wider.col(k) =
        source.structure.vector("penalties" + std::to_string(k)).transpose().replicate(penalties.rows(), 1).reshaped();
    penalties = std::move(wider);
  }
  const Index free = penalties.row(0).isZero(0) ? 1 : 0;
  const Index size = whole.size - free;
  Prior prior = diagonal_prior(penalties.bottomRows(size));
  add_roughness(prior, penalties.cols(), source.log_unit);
  prior.components = [call](ConstSpan theta, double unit) {
    std::vector<Component> all;
    for (const Variable& input : call.inputs)
      all.push_back({fmt::format("roughness[{} along {}]", call.label, input.label), unit * std::exp(theta[all.size()]),
                     Component::Kind::roughness});
    return all;
  };
  const auto fill = [whole, size](const Rows& rows, const BasisState& /*state*/, EntriesRef out) {
    out.values = whole(rows).values.rightCols(size);
  };
  Term term{call.label, Term::Kind::smooth, {size, size, true, fill}, prior, [label = call.label, size] {
              return numbered_weights({label}, size);
            }};
  if (free > 0)
    term.free_part = {call.label, lines, [label = call.label] { return Strings{label + ".free1"}; },
                      NamedColumns::unscaled(1)};
  return term;
}

Term make_factor_smooth(const TermSource& source) {
  const TermCall& call = source.call;
  const Matrix& centred = source.structure.matrix("functions0");
  const Index size = centred.rows();
  const bool has_line = !call.margins[0].is_cyclic;
  Matrix functions = Matrix::Ones(size, size);
  functions.rightCols(size - 1) = centred;
  Matrix penalties = Matrix::Zero(size, has_line ? 3 : 2);
  penalties.col(0).tail(size - 1) = source.structure.vector("penalties0");
  penalties(0, 1) = 1;
  if (has_line) penalties(1, 2) = 1;
  Prior prior = diagonal_prior(penalties);
  add_roughness(prior, 1, source.log_unit);
  prior.add_log_sds(penalties.cols() - 1, source.log_unit);
  prior.components = [label = call.label](ConstSpan theta, double unit) {
    std::vector<Component> all{{"roughness[" + label + "]", unit * std::exp(theta[0]), Component::Kind::roughness},
                               {"sd[" + label + "]", unit * std::exp(theta[1])}};
    if (theta.size() > 2) all.push_back({"slope_sd[" + label + "]", unit * std::exp(theta[2])});
    return all;
  };
  Term one{call.label, Term::Kind::smooth, margin_functions(source, 0, functions), prior,
           [label = call.label, size] { return numbered_weights({label}, size); }};
  one.columns = {column_of(source.schema, call.inputs[0])};
  return copied(one, Grouping(call.grouping, source.schema, {}), call.grouping[0].label + "=");
}

}  // namespace

TermDefinition tensor_interaction_definition() { return {survey_centred_margins, make_tensor_interaction}; }
TermDefinition factor_smooth_definition() { return {survey_centred_margins, make_factor_smooth}; }

}  // namespace lgm
