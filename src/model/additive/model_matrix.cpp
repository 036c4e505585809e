#include "model/additive/model_matrix.hpp"

#include "core/plural.hpp"
#include "data/formula_columns.hpp"
#include "data/levels.hpp"
#include "data/text/names.hpp"

namespace lgm {
namespace {

constexpr Index kMostMatrixColumns = 10'000'000;
constexpr Index kMostMatrixSlots = 10'000;

bool is_same_variable(const Variable& a, const Variable& b) { return a.label == b.label && a.as == b.as; }

/// R's rule: a factor has a reference level if the rest of its term is empty, or is part of an earlier term.
bool is_rest_covered(const std::vector<Interaction>& terms, std::size_t term, std::size_t factor) {
  Interaction rest = terms[term];
  rest.erase(rest.begin() + static_cast<Index>(factor));
  return rest.empty() || std::ranges::any_of(std::span(terms).first(term), [&](const Interaction& earlier) {
           return std::ranges::all_of(rest, [&](const Variable& wanted) {
             return std::ranges::any_of(earlier, [&](const Variable& each) { return is_same_variable(each, wanted); });
           });
         });
}

/// The polynomials of the degrees 0 to `degree`, as columns.
Matrix orthonormal_polynomials(const Vector& x, const Matrix& recurrence, Index degree) {
  Matrix values(x.size(), degree + 1);
  values.col(0).setConstant(1 / recurrence(1, 0));
  for (Index k = 0; k < degree; ++k) {
    values.col(k + 1) = (x.array() - recurrence(0, k)) * values.col(k).array();
    if (k > 0) values.col(k + 1) -= recurrence(1, k) * values.col(k - 1);
    values.col(k + 1) /= recurrence(1, k + 1);
  }
  return values;
}

}  // namespace

ModelMatrix::ModelMatrix(const Effects& effects, const Schema& schema, const Record& structure) : schema_(schema) {
  if (effects.intercept) add_block({}, {});
  bool has_constant = effects.intercept;  // Without an intercept, the first factor's levels stand in for it.
  for (std::size_t t = 0; t < effects.terms.size(); ++t) {
    const Interaction& term = effects.terms[t];
    std::vector<bool> has_reference(term.size());
    for (std::size_t k = 0; k < term.size(); ++k) {
      has_reference[k] = schema.columns[column_of(schema, term[k])].has_levels() && std::exchange(has_constant, true) &&
                         is_rest_covered(effects.terms, t, k);
    }
    add_block(term, has_reference);
  }
  centres_ = structure.has("centres") ? Vector(structure.vector("centres")) : Vector::Zero(width_);
  scales_ = structure.has("scales") ? Vector(structure.vector("scales")) : Vector::Ones(width_);
  if (structure.has("recurrences")) recurrences_ = structure.group("recurrences");
}

Index ModelMatrix::reference_of(const Input& input) const {
  const Column& column = schema_.columns[input.column];
  const Strings& levels = column.levels;
  if (const Index place = input.variable.reference_place; place > std::ssize(levels))
    refuse_option("formula",
                  "makes level number {} the reference of {}, which has {}. For a level's name, write \"{}\".", place,
                  input.variable.label, count_of(levels.size(), "level"), place);
  if (!input.variable.reference) return input.variable.reference_place - 1;
  const auto found = std::ranges::find(levels, spelling_in(column, *input.variable.reference));
  if (found != levels.end()) return found - levels.begin();
  refuse_option("formula", "makes {} the reference of {}, but no row has that level. The first is {}.",
                quoted_field(*input.variable.reference), input.variable.label, quoted_field(levels[0]));
}

void ModelMatrix::add_block(const Interaction& term, const std::vector<bool>& has_reference) {
  Block block{.label = term.empty() ? "(intercept)" : label_of(term), .first = size_, .first_slot = width_};
  for (std::size_t k = 0; k < term.size(); ++k) {
    Input& input = block.inputs.emplace_back(Input{term[k], column_of(schema_, term[k])});
    const Column& column = schema_.columns[input.column];
    input.is_factor = column.has_levels();
    if (has_reference[k]) input.reference = reference_of(input);
    input.count =
        input.is_factor ? std::ssize(column.levels) - (has_reference[k] ? 1 : 0) : std::max<Index>(term[k].degree, 1);
    block.size *= input.count;
    if (!input.is_factor) block.width *= input.count;
    if (size_ + block.size > kMostMatrixColumns || width_ + block.width > kMostMatrixSlots)
      refuse_option("formula", "has too many columns with {}. For many categories, use (1 | g).", block.label);
  }
  size_ += block.size;
  width_ += block.width;
  blocks_.push_back(std::move(block));
}

Strings ModelMatrix::names() const {
  Strings all;
  for (const Block& block : blocks_) {
    for (Index j = 0; j < block.size; ++j) {
      std::string& name = all.emplace_back(block.inputs.empty() ? block.label : "");
      for (Index rest = j; const Input& input : block.inputs) {
        const Index k = rest % input.count;
        rest /= input.count;
        name += (name.empty() ? "" : ":") + input.variable.label;
        if (input.variable.degree > 0) name += std::to_string(k + 1);
        if (input.is_factor)
          name +=
              "=" + schema_.columns[input.column].levels[k + (input.reference >= 0 && k >= input.reference ? 1 : 0)];
      }
    }
  }
  return all;
}

Strings ModelMatrix::slot_labels() const {
  Strings all;
  for (const Block& block : blocks_) all.insert(all.end(), block.width, block.label);
  return all;
}

std::vector<Index> ModelMatrix::slots() const {
  std::vector<Index> all;
  for (const Block& block : blocks_) {
    for (Index j = 0; j < block.size; ++j) {
      Index& slot = all.emplace_back(block.first_slot);
      for (Index rest = j, stride = 1; const Input& input : block.inputs) {
        if (!input.is_factor) slot += rest % input.count * std::exchange(stride, stride * input.count);
        rest /= input.count;
      }
    }
  }
  return all;
}

Matrix ModelMatrix::values_of(const Input& input, const Rows& rows) const {
  const Column& column = schema_.columns[input.column];
  const Vector x =
      as_vector({rows.column(input.column), static_cast<std::size_t>(rows.count())}).array() * column.scale +
      column.centre;
  if (input.variable.degree > 0 && !input.variable.is_raw) {
    return orthonormal_polynomials(x, recurrences_.matrix(std::to_string(input.column)), input.count)
        .rightCols(input.count);
  }
  Matrix powers = x.replicate(1, input.count);
  for (Index k = 1; k < input.count; ++k) powers.col(k).array() *= powers.col(k - 1).array();
  return powers;
}

void ModelMatrix::fill_block(const Block& block, const Rows& rows, TermEntries& out) const {
  auto weights = out.weights.middleCols(block.first_slot, block.width);
  auto values = out.values.middleCols(block.first_slot, block.width);
  weights.setConstant(static_cast<std::int32_t>(block.first));
  values.setOnes();
  Index stride = 1;
  Index slot_stride = 1;
  for (const Input& input : block.inputs) {
    if (input.is_factor) {
      const auto levels = static_cast<double>(schema_.columns[input.column].levels.size());
      for (Index i = 0; i < rows.count(); ++i) {
        const double code = rows.column(input.column)[i];
        const auto level = static_cast<Index>(code);
        if (code == levels) out.unseen[i] += 1;
        if (code == levels || level == input.reference) {
          values.row(i).setZero();
        } else {
          weights.row(i).array() +=
              static_cast<std::int32_t>(stride * (level - (input.reference >= 0 && level > input.reference ? 1 : 0)));
        }
      }
    } else {
      const Matrix own = values_of(input, rows);
      for (Index slot = 0; slot < block.width; ++slot) {
        const Index k = slot / slot_stride % input.count;
        weights.col(slot).array() += static_cast<std::int32_t>(stride * k);
        values.col(slot).array() *= own.col(k).array();
      }
      slot_stride *= input.count;
    }
    stride *= input.count;
  }
}

void ModelMatrix::fill(const Rows& rows, TermEntries out) const {
  for (const Block& block : blocks_) fill_block(block, rows, out);
  for (Index slot = 0; slot < width_; ++slot)
    out.values.col(slot) = (out.values.col(slot).array() - centres_[slot]) / scales_[slot];
}

/// This is Stieltjes's procedure, with two passes for each degree. As in R, it ignores the rows' weights.
void ModelMatrix::survey_polynomials(const Survey& survey) {
  std::map<Index, Input> highest;
  for (const Block& block : blocks_) {
    for (const Input& input : block.inputs) {
      if (input.variable.degree == 0 || input.variable.is_raw) continue;
      Input& kept = highest.try_emplace(input.column, input).first->second;
      if (input.count > kept.count) kept = input;
    }
  }
  for (const auto& entry : highest) {
    const Input& input = entry.second;
    Matrix recurrence = Matrix::Ones(2, input.count + 1);
    recurrence(1, 0) = std::sqrt(static_cast<double>(survey.rows()));
    const auto sum_of_squares = [&](Index degree, bool times_x) {
      return survey.sum(1, [&](const Rows& rows, const Vector& /*weights*/, Scatter& sums) {
        const Vector x = as_vector({rows.column(input.column), static_cast<std::size_t>(rows.count())});
        const Vector squares = orthonormal_polynomials(x, recurrence, degree).col(degree).cwiseAbs2();
        *sums[0] += times_x ? squares.dot(x) : squares.sum();
      })[0];
    };
    for (Index k = 0; k < input.count; ++k) {
      recurrence(0, k) = sum_of_squares(k, true);
      recurrence(1, k + 1) = std::sqrt(sum_of_squares(k + 1, false));
      if (!(recurrence(1, k + 1) > 1e-7 * schema_.columns[input.column].sd))
        refuse_option("formula", "has {}, but that column has too few distinct values for this degree.",
                      input.variable.label);
    }
    recurrences_.set_matrix(std::to_string(input.column), recurrence);
  }
}

Record ModelMatrix::survey(const Effects& effects, const Survey& survey, Scaling scaling) {
  ModelMatrix matrix(effects, survey.schema(), {});
  matrix.survey_polynomials(survey);
  Record structure;
  if (!matrix.recurrences_.values().empty()) structure.set_group("recurrences", matrix.recurrences_);
  const Index width = matrix.width_;
  Eigen::ArrayXd has_numbers = Eigen::ArrayXd::Zero(width);
  Eigen::ArrayXd is_centred = Eigen::ArrayXd::Zero(width);
  for (Block& block : matrix.blocks_) {
    const bool has_factors = std::erase_if(block.inputs, [](const Input& input) { return input.is_factor; }) > 0;
    if (block.inputs.empty()) continue;
    has_numbers.segment(block.first_slot, block.width).setOnes();
    if (scaling == Scaling::centred && effects.intercept && !has_factors)
      is_centred.segment(block.first_slot, block.width).setOnes();
  }
  if (scaling == Scaling::none || has_numbers.sum() == 0) return structure;
  const auto mean_of = [&](int power) -> Eigen::ArrayXd {
    const Vector totals = survey.sum(width + 1, [&](const Rows& rows, const Vector& weights, Scatter& sums) {
      RowEntries entries(rows.count(), width);
      matrix.fill(rows, entries.of({0, width}));
      if (power == 2) entries.values = entries.values.cwiseAbs2();
      for (Index slot = 0; slot < width; ++slot) *sums[slot] += weights.dot(Vector(entries.values.col(slot)));
      *sums[width] += weights.sum();
    });
    return totals.head(width) / totals[width];
  };
  matrix.centres_ = mean_of(1) * is_centred;
  const Eigen::ArrayXd spread = mean_of(2).sqrt();
  if (!spread.allFinite()) refuse_option("formula", "has a product or a power that is too large to square.");
  // A constant keeps only rounding error after centring, and scaling that up would hide that it is aliased.
  const Eigen::ArrayXd size = matrix.centres_.array().abs();
  const Eigen::ArrayXd scales = (spread > 1e-14 * size).select(spread, (size > 0).select(size, 1));
  return structure.set_vector("centres", matrix.centres_).set_vector("scales", (has_numbers > 0).select(scales, 1));
}

}  // namespace lgm
