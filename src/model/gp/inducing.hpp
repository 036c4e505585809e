// Where a GP's inducing inputs start.
#pragma once

#include "core/spec.hpp"
#include "model/gp/inputs.hpp"

namespace lgm {

struct DistinctRows {
  explicit DistinctRows(const Matrix& x);

  std::vector<Index> firsts;  ///< The first occurrence of each distinct row.
  std::vector<Index> of_row;  ///< For each row, its place in `firsts`.
  Index seen_once = 0;
};

/// The rows that a GP's set-up sees, if the data have so many.
Index gp_sample_rows(const Spec& spec);
/// Whether the likelihood and the loss under which theta is learned have the closed form of ExactGp.
bool has_exact_evidence(const Spec& spec);

/// How the inducing inputs are chosen from a sample of the inputs. It is cheap to make.
class InducingPlan {
 public:
  InducingPlan(const Spec& spec, const Matrix& sample);

  /// Zero if a file decides.
  [[nodiscard]] Index count() const;
  [[nodiscard]] bool covers_inputs() const { return covers_inputs_; }
  [[nodiscard]] bool sees_all_rows() const { return sample_.rows() < gp_sample_rows(spec_); }
  [[nodiscard]] Matrix choose(const Inputs& inputs) const;

 private:
  const Spec& spec_;
  const Matrix& sample_;
  DistinctRows distinct_;
  bool covers_inputs_;
};

}  // namespace lgm
