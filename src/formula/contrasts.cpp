#include "formula/contrasts.hpp"

#include "core/error.hpp"

namespace lgm {
namespace {

std::optional<double> signed_number(const Expression& value) {
  if (value.kind == Expression::Kind::number) return value.value;
  if (!value.calls("-") || value.arguments.size() != 1 || value.arguments[0].kind != Expression::Kind::number)
    return std::nullopt;
  return -value.arguments[0].value;
}

/// Orthonormal polynomials of the levels' numbers, without the constant.
Matrix polynomial_contrasts(Index levels) {
  const Vector centred = Vector::LinSpaced(levels, -1, 1);
  Matrix all = Vector::Ones(levels).normalized().replicate(1, levels);
  for (Index k = 1; k < levels; ++k) {
    all.col(k) = centred.cwiseProduct(all.col(k - 1));
    for (Index j = 0; j < k; ++j) all.col(k) -= all.col(k).dot(all.col(j)) * all.col(j);
    all.col(k).normalize();
  }
  return all.rightCols(levels - 1);
}

}  // namespace

Contrasts Contrasts::read(const CallArguments& arguments, const Expression& value) {
  const std::string needed = "contr.sum, contr.helmert, contr.poly, contr.treatment, or cbind(c(1, -1, 0), ...)";
  if (!value.calls("cbind")) {
    if (value.is_name() && (value.text == "Treatment" || value.text == "Sum"))
      return {value.text == "Sum" ? Kind::sum : Kind::treatment};
    const Strings names{"treatment", "sum", "helmert", "poly"};
    const auto found = std::ranges::find(names, value.text.substr(value.text.starts_with("contr.") ? 6 : 0));
    if (found == names.end() || value.kind == Expression::Kind::call) arguments.reject(value, needed);
    return {static_cast<Kind>(found - names.begin())};
  }
  if (value.arguments.empty()) arguments.reject(value, needed);
  Contrasts out{Kind::given, Matrix(value.arguments[0].arguments.size(), value.arguments.size())};
  for (Index j = 0; const Expression& column : value.arguments) {
    if (!column.calls("c") || std::ssize(column.arguments) != out.given.rows())
      arguments.reject(column, "c() with a number for each level");
    for (Index i = 0; const Expression& entry : column.arguments) {
      const std::optional<double> number = signed_number(entry);
      if (!number) arguments.reject(entry, "a number");
      out.given(i++, j) = number.value_or(0);
    }
    ++j;
    out.given_names.push_back(column.keyword.empty() ? std::to_string(j) : column.keyword);
  }
  return out;
}

Matrix Contrasts::for_levels(Index levels, const std::string& factor) const {
  // These columns are dense, and polynomials of a higher degree are mostly rounding error.
  const Index most = kind == Kind::poly ? 95 : 1000;
  if (levels > most)
    refuse_option("formula",
                  "gives {} contrasts, which take at most {} levels, but it has {}. Use treatment contrasts.", factor,
                  most, levels);
  if (kind == Kind::given && (given.rows() != levels || given.cols() >= levels))
    refuse_option("formula", "gives {} {} contrast(s) of {} levels, but it has {} levels.", factor, given.cols(),
                  given.rows(), levels);
  if (kind == Kind::given) return given;
  if (kind == Kind::poly) return polynomial_contrasts(levels);
  return Matrix::NullaryExpr(levels, levels - 1, [&](Index i, Index j) -> double {
    if (kind == Kind::sum) return i == j ? 1 : (i == levels - 1 ? -1 : 0);
    return i <= j ? -1 : (i == j + 1 ? static_cast<double>(i) : 0);
  });
}

std::string Contrasts::suffix(Index column) const {
  if (kind == Kind::given) return given_names[column];
  if (kind != Kind::poly) return std::to_string(column + 1);
  return column < 3 ? std::string{'.', "LQC"[column]} : "^" + std::to_string(column + 1);
}

}  // namespace lgm
