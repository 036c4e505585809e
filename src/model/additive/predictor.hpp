#pragma once

#include "formula/formula.hpp"
#include "model/additive/terms/fixed.hpp"

namespace lgm {

/// What a prediction takes a row's groups to be.
enum class Groups {
  fitted,   ///< They are the row's own. One that training never saw has its prior.
  unseen,   ///< They are all new, so the prediction averages over the population of groups.
  typical,  ///< Their effects are zero.
};
inline Strings names_of(Groups) { return {"fitted", "new", "zero"}; }

/// A term with its places in the weights, in a row's slots and in the latent function's part of theta.
struct PlacedTerm {
  std::unique_ptr<Term> term;
  Part weights;
  Part slots;
  Part theta;
  Index position;  ///< In the formulas, where each one's fixed effects count as its first term.
  Index function = 0;
  std::string prefix = {};  ///< What starts the names of its function, such as "scale:".

  [[nodiscard]] std::string label() const { return prefix + term->label(); }
  /// It is null for any other kind of term.
  [[nodiscard]] const FixedTerm* fixed() const {
    return term->kind() == Term::Kind::fixed ? static_cast<const FixedTerm*>(term.get()) : nullptr;
  }

  const Term* operator->() const { return term.get(); }
};

/// f = A w for all the terms of a formula. The fixed effects come first, and then the others from the smallest to the
/// largest, which is the order that the sparse posterior needs. The terms of any further latent functions follow, one
/// function after another.
class AdditivePredictor {
 public:
  AdditivePredictor(const Spec& spec, const Schema& schema, const Record& structure);
  /// It is collective, and gives the structure for the constructor.
  static Record survey(const Spec& spec, const Survey& survey, const Observation& observation);

  [[nodiscard]] const std::vector<PlacedTerm>& terms() const { return terms_; }
  [[nodiscard]] std::vector<const PlacedTerm*> in_formula_order() const;
  [[nodiscard]] const FixedTerm& fixed() const { return static_cast<const FixedTerm&>(*terms_[0].term); }
  [[nodiscard]] Index size() const { return weights_.size(); }
  [[nodiscard]] Index width(Index function = 0) const { return functions_[function].slots.size(); }
  [[nodiscard]] Index functions() const { return std::ssize(functions_); }
  /// Whether the functions all have the same terms, as those of a softmax do.
  [[nodiscard]] bool repeats_terms() const { return functions_[0].spec.is_categorical(); }
  /// The fixed effects of each function.
  [[nodiscard]] std::vector<const PlacedTerm*> fixed_terms() const;
  /// For each column of `weights`, the reported coefficients of all those, before the target's scale.
  [[nodiscard]] Matrix coefficients(const Matrix& weights) const;
  [[nodiscard]] bool has_gp() const;
  /// Weights are held as deviations from their prior mean. This gives the weights themselves.
  [[nodiscard]] Vector with_prior_mean(Vector deviations) const;

  [[nodiscard]] Vector start() const;
  [[nodiscard]] ParameterBounds bounds() const;

  /// The labels of the formula's terms, each fixed one by itself.
  [[nodiscard]] Strings labels(Index function) const;
  /// The weights of the result count from the predictor's first. With `only`, it has just the term of that label.
  [[nodiscard]] RowEntries entries(const Rows& rows, ConstSpan theta, Groups groups = Groups::fitted,
                                   const std::optional<std::string>& only = {}, Index function = 0) const;

 private:
  struct Function {
    std::string group;  ///< Its part of the structure. It is empty for the whole.
    std::string prefix;
    Spec spec;
    Formula formula;
    double log_unit;
    Layout slots = {};
  };
  static std::vector<Function> functions_of(const Spec& spec, const Schema& schema);

  std::vector<Function> functions_;
  std::vector<PlacedTerm> terms_;
  Layout weights_;

  bool is_prior_fixed_;
};

/// Refuses training rows that the model has no weight for, which only --init can bring about.
void require_weights_for(const RowEntries& entries);

}  // namespace lgm
