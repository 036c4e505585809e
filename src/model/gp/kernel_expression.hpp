#pragma once

#include "model/gp/kernel_kinds.hpp"

namespace lgm {

/// The text of --kernel, multiplied out into a sum of products:
///
///   sum     = product { "+" product }
///   product = factor { "*" factor }
///   factor  = "(" sum ")" | KIND [ "(" argument { "," argument } ")" ]
///   argument = COLUMN | "period=" NUMBER
struct KernelExpression {
  struct Leaf {
    const KernelKind* kind;
    Strings columns;    ///< Empty for every feature.
    double period = 0;  ///< In the data's own units; 0 if it is not given.
  };

  explicit KernelExpression(const std::string& text);
  /// The columns that it names, or nothing if a part takes every feature.
  [[nodiscard]] Strings columns() const;

  std::vector<Leaf> leaves;
  std::vector<std::vector<Index>> terms;  ///< Each is a product of leaves.
};

}  // namespace lgm
