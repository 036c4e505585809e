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
  Index position;  ///< In the formula, where the fixed effects count as the first.

  const Term* operator->() const { return term.get(); }
};

/// f = A w for all the terms of a formula. The fixed effects come first, and then the others from the smallest to the
/// largest, which is the order that the sparse posterior needs.
class AdditivePredictor {
 public:
  AdditivePredictor(const Spec& spec, const Schema& schema, const Record& structure);
  /// It is collective, and gives the structure for the constructor.
  static Record survey(const Spec& spec, const Survey& survey, const Observation& observation);

  [[nodiscard]] const std::vector<PlacedTerm>& terms() const { return terms_; }
  [[nodiscard]] std::vector<const PlacedTerm*> in_formula_order() const;
  [[nodiscard]] const FixedTerm& fixed() const { return static_cast<const FixedTerm&>(*terms_[0].term); }
  [[nodiscard]] Index size() const { return weights_.size(); }
  [[nodiscard]] Index width() const { return slots_.size(); }
  [[nodiscard]] bool has_gp() const;
  /// Weights are held as deviations from their prior mean. This gives the weights themselves.
  [[nodiscard]] Vector with_prior_mean(Vector deviations) const;

  [[nodiscard]] Vector start() const;
  [[nodiscard]] ParameterBounds bounds() const;

  /// The labels of the formula's terms, each fixed one by itself.
  [[nodiscard]] Strings labels() const;
  /// The weights of the result count from the predictor's first. With `only`, it has just the term of that label.
  [[nodiscard]] RowEntries entries(const Rows& rows, ConstSpan theta, Groups groups = Groups::fitted,
                                   const std::optional<std::string>& only = {}) const;

 private:
  std::vector<PlacedTerm> terms_;
  Layout weights_;
  Layout slots_;
  double log_unit_;
  bool is_prior_fixed_;
};

/// Refuses training rows that the model has no weight for, which only --init can bring about.
void require_weights_for(const RowEntries& entries);

}  // namespace lgm
