#include "model/terms/hypotheses.hpp"

#include "core/linalg.hpp"

namespace lgm {
namespace {

const MatrixInput* input_like(const NamedColumns& term, const MatrixInput& wanted) {
  const auto found = std::ranges::find_if(
      term.inputs, [&](const MatrixInput& each) { return is_same_variable(each.variable, wanted.variable); });
  return found == term.inputs.end() ? nullptr : &*found;
}

/// The values of a factor's columns at each level.
Matrix coding_of(const MatrixInput& input) {
  if (!input.has_indicators()) return input.contrasts;
  return Matrix::NullaryExpr(input.levels, input.count,
                             [&](Index i, Index j) { return i == input.level_of(j) ? 1 : 0; });
}

/// How the columns of one input of a larger term count towards those of the same input of the term under test. Without
/// that input, it is their mean over the levels, or 0 for a number.
Matrix share_of(const MatrixInput& of_larger, const MatrixInput* tested) {
  if (tested == nullptr)
    return of_larger.levels > 0 ? Matrix(coding_of(of_larger).colwise().mean()) : Matrix::Zero(1, of_larger.count);
  if (of_larger.count == tested->count) return Matrix::Identity(tested->count, tested->count);
  if (tested->count == tested->levels) return coding_of(of_larger);
  // The larger term has a column for every level, and those are regressed on the contrasts.
  Matrix centred = coding_of(*tested);
  centred.rowwise() -= centred.colwise().mean().eval();
  return outer_product(invert(inner_product(centred, centred)), centred);
}

Matrix shares_in(const NamedColumns& larger, const NamedColumns& tested) {
  Matrix all = Matrix::Ones(tested.basis.size, larger.basis.size);
  for (Index stride = 1; const MatrixInput& input : larger.inputs) {
    const MatrixInput* own = input_like(tested, input);
    const Matrix share = share_of(input, own);
    Index own_stride = 1;
    for (const MatrixInput* each = tested.inputs.data(); own != nullptr && each < own; ++each)
      own_stride *= each->count;
    all.array() *= Matrix::NullaryExpr(all.rows(), all.cols(), [&](Index i, Index j) {
                     return share(i / own_stride % share.rows(), j / stride % input.count);
                   }).array();
    stride *= input.count;
  }
  return all;
}

}  // namespace

bool contains_term(const NamedColumns& larger, const NamedColumns& smaller) {
  return larger.inputs.size() > smaller.inputs.size() &&
         std::ranges::all_of(smaller.inputs,
                             [&](const MatrixInput& each) { return input_like(larger, each) != nullptr; });
}

Matrix averaged_effect(std::span<const NamedColumns> terms, Index term) {
  const NamedColumns& tested = terms[term];
  Index columns = 0;
  for (const NamedColumns& each : terms) columns += each.basis.size;
  Matrix all = Matrix::Zero(tested.basis.size, columns);
  for (Index first = 0; const NamedColumns& each : terms) {
    if (each.basis.size > 0 && (&each == &tested || contains_term(each, tested)))
      all.middleCols(first, each.basis.size) = shares_in(each, tested);
    first += each.basis.size;
  }
  return all;
}

}  // namespace lgm
