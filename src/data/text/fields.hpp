// What the text of one field means.
#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "core/types.hpp"

namespace lgm {

/// How a file writes its numbers.
struct Decimal {
  char mark = '.';
  bool allows_groups = false;  ///< As in 1,234.5. Only once the user has named the mark: 1,234 alone is ambiguous.
};

std::string_view trimmed(std::string_view field);

/// Empty, or a usual spelling of NA.
bool is_missing(std::string_view field);

std::optional<bool> parse_boolean(std::string_view field);

/// Up to 15 digits, perhaps after a minus and with one decimal mark among them; NaN for anything else. Most fields of
/// most tables take this short cut. The digits and the power of ten are exact doubles, so their quotient is the nearest
/// double to the number (Clinger 1990).
[[gnu::always_inline]] inline double parse_short_number(std::string_view field, char mark = '.') {
  static constexpr std::array<double, 15> kPowers{1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                                  1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const bool is_negative = field.starts_with('-');
  field.remove_prefix(is_negative ? 1 : 0);
  if (field.empty() || field.size() > 15) return kNaN;
  Index digits = 0;
  std::size_t places = 0;
  for (std::size_t i = 0; i < field.size(); ++i) {
    if (field[i] >= '0' && field[i] <= '9') {
      digits = 10 * digits + (field[i] - '0');
    } else if (field[i] == mark && places == 0 && i > 0 && i + 1 < field.size()) {
      places = field.size() - 1 - i;
    } else {
      return kNaN;
    }
  }
  return static_cast<double>(digits) / kPowers[places] * static_cast<double>(1 - 2 * static_cast<int>(is_negative));
}

/// A finite number. TRUE and FALSE are 1 and 0.
std::optional<double> parse_number(std::string_view field, Decimal decimal = {});

/// Inf or Infinity, in any letter case and perhaps with a sign.
std::optional<double> parse_infinity(std::string_view field);

/// Whether it is digits that a double would not give back: they start with a zero, or are over 15.
bool is_code(std::string_view field);

/// Whether neighbouring integers could have been rounded to this double.
inline bool may_be_rounded(double value) { return std::abs(value) >= 0x1p53; }

/// Whether a person would take it for a number, as "1 234,5", "(12)" or "5%", though `parse_number` may not.
bool looks_numeric(std::string_view field);

/// The field in quotes, short and on one line, for a message.
std::string quoted_field(std::string_view field);

/// Whether a spreadsheet could compute something from it: it starts with =, or with + - or @ and has an operator or a
/// bracket. A signed number, and a name such as @handle or -Xk3_ab, can call nothing.
bool could_run_as_formula(std::string_view text);
/// Text as one field of a CSV file. An apostrophe guards what could run as a formula.
std::string csv_text(std::string_view text, bool guards_formulas = true);

/// The values of --na-values. In a column of categories they take the place of the usual spellings, since NA may be a
/// name. In a column of numbers the usual spellings can mean nothing else, and stay missing.
class MissingValues {
 public:
  explicit MissingValues(Strings listed = {});

  [[nodiscard]] bool is_given() const { return !listed_.empty(); }
  /// A listed number also matches its other spellings: -999 matches -999.0.
  [[nodiscard]] bool lists(std::string_view field, Decimal decimal = {}) const;
  [[nodiscard]] const std::vector<double>& numbers() const { return numbers_; }

 private:
  Strings listed_;
  std::vector<double> numbers_;
};

}  // namespace lgm
