// What a formula says, once its operators are multiplied out. It knows nothing of the data.
#pragma once

#include <optional>

#include "formula/contrasts.hpp"
#include "formula/expression.hpp"

namespace lgm {

/// One column, of the data or computed from it, and the way in which a term reads it.
struct Variable {
  enum class As { either, number, factor };  ///< Under `either`, a column of text is a factor.

  Expression value;
  As as = As::either;
  std::string label;  ///< The start of its coefficients' names.
  std::optional<std::string> reference;
  Index degree = 0;  ///< Positive for poly().
  bool is_raw = false;
  Index reference_place = 1;         ///< The reference level, counted from 1, unless `reference` names it.
  std::optional<Index> column = {};  ///< Its place in the schema, if that is known without a search.
  Contrasts contrasts = {};
  /// The columns of a cbind(), which make one term. `value` is then the first of them.
  std::vector<Variable> parts = {};

  /// Visits it, or each of its parts.
  void each_column(const std::function<void(const Variable&)>& visit) const;
};

/// A product of variables, as in a:b.
using Interaction = std::vector<Variable>;
std::string label_of(const Interaction& interaction);

/// The terms of a model matrix, in R's order.
struct Effects {
  bool intercept = true;
  std::vector<Interaction> terms;
};

/// One direction of a smooth.
struct Margin {
  Index size = 0;  ///< The number of B-splines.
  bool is_cyclic = false;
  std::optional<double> period;
};

/// A term whose prior has hyperparameters of its own. Each kind uses only some of the members.
struct TermCall {
  enum class Kind { group, smooth, ar1, field, car, gp, rw, bym, related, product, tensor_interaction, factor_smooth };

  Kind kind = Kind::group;
  std::string label;
  std::vector<Variable> inputs;
  Interaction grouping;  ///< What stands after a bar, or the areas or the animals.
  Effects effects;       ///< What stands before the bar of a group term.
  bool is_correlated = true;
  std::vector<Margin> margins;
  std::optional<Variable> by;
  std::optional<double> spacing;
  std::string graph;  ///< The file of neighbours or of relatives.
  std::string kernel = "matern52";
  Index inducing = 50;
  bool has_pedigree = false;  ///< Otherwise the file of related() is a covariance.
  bool is_spherical = false;
  bool is_isotropic = false;  ///< Whether a smooth's margins share one roughness, in their own units.
  Index order = 1;
  std::optional<Index> by_level = {};  ///< The one level of `by` that a gp() is for.
  std::vector<TermCall> factors = {};  ///< Those of a product, with any time first.

  /// Visits it, and then its factors.
  void each_call(const std::function<void(const TermCall&)>& visit) const;

  void each_variable(const std::function<void(const Variable&)>& visit) const;
};

struct Formula {
  Expression target;
  std::optional<Expression> trials;
  std::optional<Expression> event;
  std::optional<Expression> offset;
  Effects fixed;
  std::vector<TermCall> calls;
  std::vector<std::vector<Expression>>
      subtracted_in_vain;  ///< The atoms of each product after a minus that was no term.
  bool has_dot = false;
  std::string text;

  /// `others` are the columns for which a dot stands.
  static Formula parse(const std::string& text, const Strings& others = {});
  /// Calls `use` on the one-sided formula of --formula-NAME, and words any error for that option.
  static void parse_further(const std::string& name, const std::string& text,
                            const std::function<void(const Formula&)>& use);
  void each_variable(const std::function<void(const Variable&)>& visit) const;
  [[nodiscard]] bool has(TermCall::Kind kind) const;
};

}  // namespace lgm
