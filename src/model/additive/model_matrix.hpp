#pragma once

#include "formula/formula.hpp"
#include "model/additive/fixed_columns.hpp"
#include "model/additive/survey.hpp"

namespace lgm {

/// The columns of R's model.matrix under treatment contrasts. The numeric part of each is standardised: a slot holds
/// (product - centre) / scale. Only a term without factors can have a centre.
class ModelMatrix final : public FixedColumns {
 public:
  /// With an empty `structure`, only the names and the counts are of use.
  ModelMatrix(const Effects& effects, const Schema& schema, const Record& structure);

  enum class Scaling { none, scaled, centred };  ///< Centring needs an intercept, and is left out without one.
  static Record survey(const Effects& effects, const Survey& survey, Scaling scaling);

  [[nodiscard]] Index size() const override { return size_; }
  [[nodiscard]] Index width() const { return width_; }
  [[nodiscard]] Strings names() const override;
  [[nodiscard]] Strings slot_labels() const override;
  [[nodiscard]] std::vector<Index> slots() const override;
  void fill(const Rows& rows, TermEntries out) const override;

  /// The coefficient of a column in the data's units is its weight over its scale, and the intercept's also loses each
  /// of those times its centre. These are by slot.
  [[nodiscard]] const Vector& centres() const { return centres_; }
  [[nodiscard]] const Vector& scales() const { return scales_; }

 private:
  struct Input {
    Variable variable;
    Index column;
    Index count = 1;       ///< How many columns it has on its own.
    Index reference = -1;  ///< The level without a column, if there is one.
    bool is_factor = false;
  };
  struct Block {
    std::string label;
    std::vector<Input> inputs;  ///< The first varies fastest among its columns.
    Index first = 0;
    Index size = 1;
    Index first_slot = 0;
    Index width = 1;
  };

  void add_block(const Interaction& term, const std::vector<bool>& has_reference);
  [[nodiscard]] Index reference_of(const Input& input) const;
  /// The values of a numeric input, with one column for each degree of a poly().
  [[nodiscard]] Matrix values_of(const Input& input, const Rows& rows) const;
  void fill_block(const Block& block, const Rows& rows, TermEntries& out) const;
  void survey_polynomials(const Survey& survey);

  const Schema& schema_;
  std::vector<Block> blocks_;
  Index size_ = 0;
  Index width_ = 0;
  Vector centres_;
  Vector scales_;
  /// For each column that has a poly(), the recurrence p_k+1 = ((x - alpha_k) p_k - beta_k p_k-1) / beta_k+1 of its
  /// orthonormal polynomials, which starts at p_0 = 1 / beta_0. It has a row of alphas and a row of betas.
  Record recurrences_;
};

}  // namespace lgm
