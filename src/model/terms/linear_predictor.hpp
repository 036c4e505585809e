#pragma once

#include "model/terms/fixed_effects.hpp"
#include "posterior/design.hpp"

namespace lgm {

/// The most effects of a level with a free-form q, whose nodes multiply with each.
inline constexpr Index kMostFreeEffects = 3;

/// What a prediction takes a row's groups to be.
enum class Groups {
  fitted,   ///< The row's own. One that training never saw has its prior.
  unseen,   ///< All new, so that the prediction averages over the population of groups.
  typical,  ///< Their effects are zero.
};
inline Strings names_of(Groups) { return {"fitted", "new", "zero"}; }

/// Which part of a latent function to evaluate.
struct PredictorPart {
  Groups groups = Groups::fitted;
  std::optional<std::string> only = {};  ///< The label of one term.
};

/// Which rows of A to make, and how to hold them.
struct DesignRequest {
  Index dense = 0;  ///< How many columns are dense. It must be at the end of a basis.
  /// Entries from this weight on are kept even if they are zero, so that every row has as many.
  Index zeros_from = std::numeric_limits<Index>::max();
  PredictorPart part = {};
  std::optional<Index> function = {};  ///< Without it, a row has the entries of all the functions.
  bool is_fixed_only = false;
};

/// A term with its places in the weights and in the latent function's part of theta. Its label has no prefix.
struct PlacedTerm : Term {
  Part weights = {};
  Part theta = {};
  Index position = 0;  ///< In the formulas, where each one's fixed effects count as its first term.
  Index function = 0;
  std::string prefix = {};                         ///< What starts the names of its function, such as "scale:".
  std::shared_ptr<const FixedEffects> fixed = {};  ///< Null for any other kind of term.
};

/// Which latent function each weight belongs to.
struct WeightFunctions {
  struct Run {
    Part weights;
    Index function = 0;
  };

  std::vector<Run> dense_runs;  ///< The dense columns, cut wherever the function changes.
  Index count = 1;
  std::vector<std::int16_t> of_weight = {};  ///< Empty if there is one function.
};

/// f = A w for all the terms of all the latent functions. The weights are those of the fixed effects, then those of any
/// GPs, and then the other terms' from the smallest to the largest. So the dense columns come first, and a grouping
/// that the ranks can eliminate comes last.
class LinearPredictor {
 public:
  LinearPredictor(const Spec& spec, const Schema& schema, const Record& structure);
  /// Collective. Gives the structure for the constructor.
  static Record survey(const Spec& spec, const Survey& survey, const Observation& observation);

  /// In the order of the weights. The first `functions()` of them are the fixed effects.
  [[nodiscard]] const std::vector<PlacedTerm>& terms() const { return terms_; }
  [[nodiscard]] std::span<const PlacedTerm> fixed_terms() const { return std::span(terms_).first(functions_); }
  [[nodiscard]] std::vector<const PlacedTerm*> in_formula_order() const;
  [[nodiscard]] const FixedEffects& fixed() const { return *terms_[0].fixed; }
  [[nodiscard]] Index size() const { return terms_.back().weights.first + terms_.back().weights.size; }
  /// The weights of all the fixed effects.
  [[nodiscard]] Index fixed_size() const {
    return fixed_terms().back().weights.first + fixed_terms().back().weights.size;
  }
  /// The most non-zeros of a row, but for sparse features.
  [[nodiscard]] Index width() const;
  [[nodiscard]] Index functions() const { return functions_; }
  /// Whether the functions all have the same terms, as those of a softmax do.
  [[nodiscard]] bool repeats_terms() const { return repeats_terms_; }
  [[nodiscard]] bool has_gp() const;
  [[nodiscard]] bool has_implicit_prior() const;
  /// For the first so many weights: the points of the largest mesh among them, and NaN for the others. It may be empty.
  [[nodiscard]] Matrix points(Index weights) const;
  /// Whether some term runs over space or time.
  [[nodiscard]] bool has_processes() const {
    return std::ranges::any_of(terms_, [](const PlacedTerm& term) { return static_cast<bool>(term.describe); });
  }
  /// Whether the levels of the last term have a q of any shape.
  [[nodiscard]] bool has_free_levels() const { return has_free_levels_; }
  /// How many of the first columns are best held as a matrix, under a dense or a sparse q.
  [[nodiscard]] Index dense_columns(bool is_sparse) const;
  [[nodiscard]] WeightFunctions weight_functions(Index dense) const;

  /// The weights whose coefficients a summary shows.
  [[nodiscard]] std::vector<Index> reported() const;
  /// Turns the fixed effects in each column into coefficients, before the target's scale.
  [[nodiscard]] Matrix coefficients(Matrix weights) const;
  /// q is over the weights less their prior mean. This gives the weights themselves.
  [[nodiscard]] Vector with_prior_mean(Vector deviations) const;
  [[nodiscard]] Vector start() const;
  [[nodiscard]] ParameterBounds bounds() const;
  /// The labels of the formula's terms, each fixed one by itself.
  [[nodiscard]] Strings labels(Index function) const;

  /// `out` may be a workspace that has served before.
  void design(const Rows& rows, ConstSpan theta, const DesignRequest& request, Design& out) const;
  /// What no weight of one function's terms carries, jointly. The fixed effects and the GPs have no part in it.
  [[nodiscard]] JointNormal unseen(const Rows& rows, ConstSpan theta, const PredictorPart& part, Index function,
                                   bool omits_new_groups) const;

 private:
  /// A basis whose weights count from the predictor's first.
  struct TermBasis : PlacedBasis {
    Index term;
  };

  /// Collective. The weighted sum of aa' over the fixed effects of one function.
  [[nodiscard]] Matrix fixed_gram(Index function, const Survey& survey, bool without_zeros = false) const;

  /// Collective. The position of the grouping whose levels are worth a free-form q, if there is one.
  [[nodiscard]] std::optional<Index> find_free_grouping(const Spec& spec, const Survey& survey) const;

  std::vector<PlacedTerm> terms_;
  std::vector<TermBasis> bases_;  ///< In the order of the weights.
  Index functions_;
  bool repeats_terms_;
  bool is_prior_fixed_;
  bool has_free_levels_;
};

}  // namespace lgm
