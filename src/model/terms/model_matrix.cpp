#include "model/terms/model_matrix.hpp"

#include "core/linalg.hpp"
#include "core/plural.hpp"
#include "data/formula_columns.hpp"
#include "data/levels.hpp"
#include "data/text/names.hpp"

namespace lgm {
namespace {

constexpr Index kMostMatrixColumns = 10'000'000;
constexpr Index kMostMatrixSlots = 10'000;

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

/// One term of the matrix. Its first input varies fastest among its columns.
struct MatrixTerm {
  std::string label;
  std::vector<MatrixInput> inputs;
  Index size = 1;
  Part slots;  ///< One for each product of its numeric columns. The structure has their centres and scales.

  /// The input that is the whole numeric part, if that is one column as it stands.
  [[nodiscard]] const MatrixInput* lone_number() const {
    const auto found = std::ranges::find(inputs, false, &MatrixInput::has_indicators);
    const bool is_alone = std::ranges::count(inputs, false, &MatrixInput::has_indicators) == 1;
    return is_alone && found->is_plain_number() ? &*found : nullptr;
  }
};

Index reference_of(const Variable& variable, const Column& column) {
  const Strings& levels = column.levels;
  if (const Index place = variable.reference_place; place > std::ssize(levels))
    refuse_option("formula",
                  "makes level number {} the reference of {}, which has {}. For a level's name, write \"{}\".", place,
                  variable.label, count_of(levels.size(), "level"), place);
  if (!variable.reference) return variable.reference_place - 1;
  const auto found = std::ranges::find(levels, spelling_in(column, *variable.reference));
  if (found != levels.end()) return found - levels.begin();
  refuse_option("formula", "makes {} the reference of {}, but no row has that level. The first is {}.",
                quoted_field(*variable.reference), variable.label, quoted_field(levels[0]));
}

/// Leaves a factor one column fewer than it has levels, or as many as it has contrasts.
void take_contrasts(MatrixInput& input, const Column& column) {
  const Variable& variable = input.variable;
  if (variable.contrasts.kind == Contrasts::Kind::treatment) {
    input.reference = reference_of(variable, column);
    input.count = input.levels - 1;
    return;
  }
  input.contrasts = variable.contrasts.for_levels(input.levels, variable.label);
  input.count = input.contrasts.cols();
}

std::vector<MatrixTerm> matrix_terms(const Effects& effects, const Schema& schema) {
  std::vector<MatrixTerm> all;
  Layout slots;
  if (effects.intercept) all.push_back({.label = "(intercept)", .slots = slots.add(true, 1)});
  bool has_constant = effects.intercept;  // Without an intercept, the first factor's levels stand in for it.
  Index columns = 0;
  for (std::size_t t = 0; t < effects.terms.size(); ++t) {
    MatrixTerm& term = all.emplace_back(MatrixTerm{label_of(effects.terms[t])});
    Index width = 1;
    for (const Variable& variable : effects.terms[t]) {
      const Index c = column_of(schema, variable);
      const Column& column = schema.columns[c];
      const Index levels = column.has_levels() ? std::ssize(column.levels) : 0;
      MatrixInput input{variable, c, levels, std::max<Index>({levels, variable.degree, std::ssize(variable.parts), 1})};
      if (levels > 0 && std::exchange(has_constant, true) && is_rest_covered(effects.terms, t, term.inputs.size()))
        take_contrasts(input, column);
      term.size *= input.count;
      width *= input.has_indicators() ? 1 : input.count;
      term.inputs.push_back(std::move(input));
      if (columns + term.size > kMostMatrixColumns || (width > 1 && slots.size() + width > kMostMatrixSlots))
        refuse_option("formula", "has too many columns with {}. For many categories, use (1 | g).", term.label);
    }
    columns += term.size;
    term.slots = slots.add(true, width);
  }
  return all;
}

Strings column_names(const MatrixTerm& term, const Schema& schema) {
  Strings all(term.size, term.inputs.empty() ? term.label : "");
  for (Index j = 0; j < term.size; ++j) {
    for (Index rest = j; const MatrixInput& input : term.inputs) {
      const Index k = rest % input.count;
      rest /= input.count;
      const Variable& variable = input.variable;
      all[j] += (all[j].empty() ? "" : ":") + (variable.parts.empty() ? variable : variable.parts[k]).label;
      if (variable.degree > 0) all[j] += std::to_string(k + 1);
      if (input.contrasts.size() > 0) all[j] += variable.contrasts.suffix(k);
      if (input.has_indicators()) all[j] += "=" + schema.columns[input.column].levels[input.level_of(k)];
    }
  }
  return all;
}

/// For each column that has a poly(), `recurrences` has that of its orthonormal polynomials,
/// p_k+1 = ((x - alpha_k) p_k - beta_k p_k-1) / beta_k+1 from p_0 = 1 / beta_0, as a row of alphas and a row of betas.
Basis input_basis(const MatrixInput& input, const Schema& schema, const Record& recurrences) {
  if (input.has_indicators()) return factor_basis(schema, input.column, input.reference);
  if (input.levels > 0) {
    return {input.count, input.count, true,
            [levels = factor_basis(schema, input.column, -1), by_level = transposed(input.contrasts)](
                const Rows& rows, const BasisState& /*state*/, EntriesRef out) {
              out.values = levels(rows).design().times(by_level);
            }};
  }
  std::vector<Basis> parts;
  for (const Variable& part : input.variable.parts) parts.push_back(number_basis(schema, column_of(schema, part)));
  if (!parts.empty()) {
    return {input.count, input.count, true, [parts](const Rows& rows, const BasisState& /*state*/, EntriesRef out) {
              for (Index k = 0; k < std::ssize(parts); ++k) out.values.col(k) = parts[k](rows).values;
            }};
  }
  Basis number = number_basis(schema, input.column);
  if (input.variable.degree == 0) return number;
  return {input.count, input.count, true, [=](const Rows& rows, const BasisState& /*state*/, EntriesRef out) {
            const Vector x = number(rows).values;
            if (input.is_orthogonal()) {
              out.values = orthonormal_polynomials(x, recurrences.matrix(std::to_string(input.column)), input.count)
                               .rightCols(input.count);
              return;
            }
            out.values = x.replicate(1, input.count);
            for (Index k = 1; k < input.count; ++k) out.values.col(k).array() *= out.values.col(k - 1).array();
          }};
}

/// The product of a term's inputs. `centres` and `scales` are those of its slots.
Basis term_basis(const MatrixTerm& term, const Schema& schema, const Record& recurrences, const Vector& centres,
                 const Vector& scales) {
  if (term.inputs.empty()) return constant_basis();
  if (term.inputs.size() == 1 && term.lone_number() != nullptr)
    return number_basis(schema, term.inputs[0].column, centres[0], scales[0]);
  Basis whole = input_basis(term.inputs[0], schema, recurrences);
  for (const MatrixInput& input : std::span(term.inputs).subspan(1))
    whole = product(input_basis(input, schema, recurrences), whole);
  if (centres.isZero(0) && scales.isOnes(0)) return whole;
  whole.fill = [=, raw = whole.fill](const Rows& rows, const BasisState& state, EntriesRef out) {
    raw(rows, state, out);
    out.values = (out.values.rowwise() - centres.transpose()).array().rowwise() / scales.transpose().array();
  };
  return whole;
}

/// Stieltjes's procedure, with two passes for each degree. As in R, it ignores the rows' weights.
Record survey_polynomials(const std::vector<MatrixTerm>& terms, const Survey& survey) {
  std::map<Index, const MatrixInput*> highest;
  for (const MatrixTerm& term : terms) {
    for (const MatrixInput& input : term.inputs) {
      if (input.is_orthogonal() && input.count > highest.try_emplace(input.column, &input).first->second->count)
        highest[input.column] = &input;
    }
  }
  Record recurrences;
  for (const auto& entry : highest) {
    const MatrixInput& input = *entry.second;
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
      if (!(recurrence(1, k + 1) > 1e-7 * survey.schema().columns[input.column].sd))
        refuse_option("formula", "has {}, but that column has too few distinct values for this degree.",
                      input.variable.label);
    }
    recurrences.set_matrix(std::to_string(input.column), recurrence);
  }
  return recurrences;
}

/// The weighted mean over the rows of a power of each column of a dense basis.
Eigen::ArrayXd mean_power(const Basis& basis, int power, const Survey& survey) {
  const Vector totals = survey.sum(basis.size + 1, [&](const Rows& rows, const Vector& weights, Scatter& sums) {
    const Matrix values = basis(rows).values.array().pow(power);
    for (Index j = 0; j < basis.size; ++j) *sums[j] += weights.dot(Vector(values.col(j)));
    *sums[basis.size] += weights.sum();
  });
  return totals.head(basis.size) / totals[basis.size];
}

}  // namespace

Record survey_model_matrix(const Effects& effects, const Survey& survey, Scaling scaling) {
  const Schema& schema = survey.schema();
  std::vector<MatrixTerm> terms = matrix_terms(effects, schema);
  const Record recurrences = survey_polynomials(terms, survey);
  Record structure;
  if (!recurrences.values().empty()) structure.set_group("recurrences", recurrences);
  if (scaling == Scaling::none || terms.empty()) return structure;
  Vector centres = Vector::Zero(terms.back().slots.first + terms.back().slots.size);
  Vector scales = Vector::Ones(centres.size());
  for (MatrixTerm& term : terms) {
    const bool has_factors =
        std::erase_if(term.inputs, [](const MatrixInput& input) { return input.has_indicators(); }) > 0;
    if (term.inputs.empty()) continue;
    const bool is_centred = scaling == Scaling::centred && effects.intercept && !has_factors;
    auto centre = centres.segment(term.slots.first, term.slots.size);
    auto scale = scales.segment(term.slots.first, term.slots.size);
    Eigen::ArrayXd spread(1);
    if (const MatrixInput* number = term.lone_number()) {
      const Column& column = schema.columns[number->column];
      centre[0] = is_centred ? column.mean : 0;
      spread[0] = std::hypot(column.sd, column.mean - centre[0]);
    } else {
      if (is_centred) centre = mean_power(term_basis(term, schema, recurrences, centre, scale), 1, survey);
      spread = mean_power(term_basis(term, schema, recurrences, centre, scale), 2, survey).sqrt();
    }
    if (!spread.allFinite()) refuse_option("formula", "has a product or a power that is too large to square.");
    // A constant keeps only rounding error after centring, and scaling that up would hide that it is aliased.
    const Eigen::ArrayXd size = centre.array().abs();
    scale = (spread > 1e-14 * size).select(spread, (spread > 0).select(size, 1));
  }
  return structure.set_vector("centres", centres).set_vector("scales", scales);
}

std::vector<NamedColumns> model_matrix(const Effects& effects, const Schema& schema, const Record& structure) {
  const Record recurrences = structure.has("recurrences") ? structure.group("recurrences") : Record();
  std::vector<NamedColumns> all;
  for (const MatrixTerm& term : matrix_terms(effects, schema)) {
    const auto of_slots = [&](const char* name, double otherwise) -> Vector {
      if (!structure.has(name)) return Vector::Constant(term.slots.size, otherwise);
      return structure.vector(name).segment(term.slots.first, term.slots.size);
    };
    const Vector centres = of_slots("centres", 0);
    const Vector scales = of_slots("scales", 1);
    double reach = 1;
    if (const MatrixInput* number = term.lone_number()) {
      const Column& column = schema.columns[number->column];
      const double of_wild_value = (column.most - column.least) / 1000;
      reach = std::max(std::hypot(column.sd, column.mean - centres[0]), of_wild_value) / scales[0];
    }
    Matrix scaling(term.size, 3);
    for (Index j = 0; j < term.size; ++j) {
      Index slot = 0;
      for (Index rest = j, stride = 1; const MatrixInput& input : term.inputs) {
        if (!input.has_indicators()) slot += rest % input.count * std::exchange(stride, stride * input.count);
        rest /= input.count;
      }
      scaling.row(j) << centres[slot], scales[slot], reach;
    }
    all.push_back({term.label, term_basis(term, schema, recurrences, centres, scales),
                   [term, &schema] { return column_names(term, schema); }, std::move(scaling), term.inputs});
  }
  return all;
}

NamedColumns side_by_side(const std::vector<NamedColumns>& parts) {
  if (parts.size() == 1 && parts[0].basis.is_dense) return parts[0];
  Strings names;
  Matrix scaling(0, 3);
  for (const NamedColumns& part : parts) {
    std::ranges::move(part.names(), std::back_inserter(names));
    scaling.conservativeResize(std::ssize(names), 3);
    scaling.bottomRows(part.basis.size) = part.scaling;
  }
  const auto fill = [parts](const Rows& rows, const BasisState& /*state*/, EntriesRef out) {
    out.values.setZero();
    for (Index first = 0; const NamedColumns& part : parts) {
      const RowEntries own = part.basis(rows);
      for (Index at = 0; part.basis.size > 0 && at < own.values.size(); ++at)
        out.values(at % rows.count(), first + own.weights.data()[at]) += own.values.data()[at];
      first += part.basis.size;
    }
  };
  return {"", {scaling.rows(), scaling.rows(), true, fill}, [names] { return names; }, scaling};
}

}  // namespace lgm
