#pragma once

#include "model/gp/kernel_kinds.hpp"

namespace lgm {

/// The text of --kernel, multiplied out into a sum of products:
///
///   sum     = product { "+" product }
///   product = factor { "*" factor }
///   factor  = "(" sum ")" | KIND [ "(" argument { "," argument } ")" ]
///   argument = COLUMN | "lengthscale=shared" | PARAMETER [ "[" COLUMN "]" ] ( "=" | "==" | ">=" | "<=" ) NUMBER
struct KernelExpression {
  /// What the text says of a hyperparameter, in the data's own units.
  struct Setting {
    enum class Relation { starts_at, equals, at_least, at_most };
    std::string parameter;
    std::string column;  ///< Empty for all the columns.
    Relation relation;
    double value;
  };
  struct Leaf {
    const KernelKind* kind;
    Strings columns;  ///< Empty for every feature.
    std::vector<Setting> settings;
    bool shares_lengthscale = false;
  };

  explicit KernelExpression(const std::string& text);
  /// The columns that it names, or nothing if a part takes every feature.
  [[nodiscard]] Strings columns() const;

  std::vector<Leaf> leaves;
  std::vector<std::vector<Index>> terms;  ///< Each is a product of leaves.
};

}  // namespace lgm
