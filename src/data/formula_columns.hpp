// The columns of a schema that a formula reads.
#pragma once

#include "core/spec.hpp"
#include "data/column_kinds.hpp"
#include "formula/formula.hpp"

namespace lgm {

/// Adds them to `schema`, which has at most the weights so far. `unclaimed` are the columns that a dot may stand for.
void add_formula_columns(const Spec& spec, const Header& header, const std::vector<ColumnKind>& kinds, Column target,
                         const Strings& unclaimed, Schema& schema);

/// The formula of a finished schema. Without --formula, it is what --features and --random stand for.
Formula formula_of(const Spec& spec, const Schema& schema);

/// Calls `use` with the name and the formula of each of --formula-scale and --formula-zero that is given.
void each_further_formula(const Spec& spec, const std::function<void(const std::string& name, const Formula&)>& use);

/// The same for a finished schema.
void each_further_formula(const Spec& spec, const Schema& schema,
                          const std::function<void(const std::string& name, const Formula&)>& use);

/// The column of that schema which holds a variable.
Index column_of(const Schema& schema, const Variable& variable);

/// The schema under which rows to predict need no column that only says which group a row is in.
Schema without_groups(Schema schema, const Spec& spec);

}  // namespace lgm
