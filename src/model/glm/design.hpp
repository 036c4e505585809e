#pragma once

#include "core/spec.hpp"
#include "data/schema.hpp"

namespace lgm {

/// The columns of the design matrix, one for each weight. The dense ones come first: the intercept, then the numeric
/// columns. A categorical column follows with one weight for each level, of which a row has at most one. Sparse
/// features come last.
struct Design {
  struct Category {
    Index column;
    Index first;        ///< Its first weight.
    Index first_level;  ///< 1 if level 0 is the reference, which has no weight.
    Index levels;
    bool random;

    [[nodiscard]] Index size() const { return levels - first_level; }
  };

  Design(const Spec& spec, const Schema& schema);
  [[nodiscard]] bool is_dense() const { return size == dense; }
  [[nodiscard]] Strings names(const Schema& schema) const;

  bool intercept;
  std::vector<Index> numeric;
  std::vector<Category> categories;
  Index dense = 0;
  Index first_sparse = 0;
  Index size = 0;
};

}  // namespace lgm
