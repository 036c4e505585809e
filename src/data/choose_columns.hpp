#pragma once

#include "cluster/cluster.hpp"
#include "core/spec.hpp"
#include "data/schema.hpp"

namespace lgm {

class Source;

/// Collective. The roles and domains of the columns, from the options and the top of the first file or `table`; for
/// index:value pairs, from a pass over all the files. Levels and scales come later. `target` carries the target's
/// domain and the option that requires it. On the root, `warnings` gains the columns that were left out unasked.
Schema choose_columns(Cluster& cluster, const Spec& spec, Source* table, const Column& target, Strings& warnings);

/// Collective. A column that no model uses, which `option` names. It is a source, of categories if `is_category`.
Column choose_lone_column(Cluster& cluster, const Spec& spec, Source* table, const std::string& name,
                          const std::string& option, bool is_category);

}  // namespace lgm
