#pragma once

#include <array>
#include <optional>

#include "core/record.hpp"
#include "core/sparse_rows.hpp"

namespace lgm {

/// A source is read only so that other columns can be computed from it. The last five say how the target was observed.
enum class Role { feature, target, weight, offset, trials, source, event, left_censored, upper, noise, precision };

/// The values that a column may hold. A category or label is stored as its index in `levels`; a category that
/// training never saw is stored as levels.size(). A time is in days since 1970. A label has two levels, classes
/// have any number, and ranks are classes in order. A share is strictly between 0 and 1, and a closed share may be
/// either. A status is 1 for a censored row and 2 for an event, and is stored as an indicator.
enum class Domain {
  real,
  non_negative,
  positive,
  above_minus_one,
  count,
  positive_count,
  time,
  category,
  label,
  classes,
  ranks,
  share,
  closed_share,
  indicator,
  status
};

struct Column {
  std::string name;
  Role role = Role::feature;
  Domain domain = Domain::real;
  std::string required_by;  ///< The option that restricts the domain, for messages.
  bool random = false;      ///< A category with random intercepts.
  Strings levels;           ///< The reference first. For a label: the negative class, then the positive one.
  Strings unused_levels;    ///< The ranks among `levels` that no training row had.

  /// Whether 2 and 2.0 are two categories, as they are among other text. Among numbers alone they are one.
  bool is_text = false;
  /// Whether HDF5's durations stay in their stored unit, and do not become days, as in runs before format version 5.
  bool has_raw_durations = false;

  // The weighted mean and sd of the training rows. For a target they are taken after a logarithmic transform, and less
  // any offset.
  double mean = 0;
  double sd = 0;
  // The range of a feature's training values. Older files have 0 for both.
  double least = 0;
  double most = 0;
  /// For weights: whether reading drops the rows of weight 0. The first release kept them, and counted them in a run's
  /// fingerprint.
  bool skips_zeros = false;
  // A model sees (value - centre) / scale.
  double centre = 0;
  double scale = 1;

  // Only a formula sets these, but for the expression of --indicate-missing.
  std::string expression;    ///< How it is computed from other columns. It is empty for a column of the files.
  bool is_optional = false;  ///< Whether rows to predict may lack it.
  bool allows_gaps = false;  ///< Whether only is.na() reads it, so that a missing value is no fault.
  bool is_closed = false;    ///< Whether it is a fixed factor somewhere, even if it is also a grouping.
  std::string graph;         ///< The file that gave the levels of areas or relatives, and the areas' edges.
  std::vector<std::array<Index, 2>> edges;
  bool names_clusters = false;  ///< Whether its levels are those of --cluster. If no term reads it, it is a source.
  /// For reading alone: whether each category that training never saw has a code of its own, from levels.size() on.
  bool tells_new_levels = false;

  [[nodiscard]] bool is_computed() const { return !expression.empty(); }
  [[nodiscard]] bool has_levels() const { return domain == Domain::category || has_classes(); }
  [[nodiscard]] bool has_classes() const {
    return domain == Domain::label || domain == Domain::classes || domain == Domain::ranks;
  }
  [[nodiscard]] bool has_counts() const { return domain == Domain::count || domain == Domain::positive_count; }
  /// Whether its categories have only random effects.
  [[nodiscard]] bool is_grouping() const { return random && !is_closed; }
  [[nodiscard]] bool only_names_clusters() const { return names_clusters && role == Role::source; }
  [[nodiscard]] bool describes_target() const { return role >= Role::event; }
  /// The sd as a model sees it; 1 for a constant column.
  [[nodiscard]] double spread() const { return sd > 0 ? sd / scale : 1; }
};

/// Features that the training files know only by number, as in LIBSVM or a matrix. Number k is named xk.
struct Numbered {
  Index first = 0;
  Index end = 0;  ///< 0 if there are none. Training never saw a number outside [first, end).
  /// Whether they stay index:value pairs, as they are. Otherwise those in use are ordinary columns.
  bool is_sparse = false;
  double largest = 0;          ///< The largest absolute value in the pairs.
  bool is_transposed = false;  ///< Whether a square matrix is taken to have its rows along the second axis.

  /// Accepts every index, and keeps the pairs sparse with their original indices.
  static Numbered any() { return {0, SparseRows::kLargestIndex + 1, true}; }
  [[nodiscard]] Index sparse_count() const { return is_sparse ? end - first : 0; }
  static std::string name(Index number);
  static std::optional<Index> number(const std::string& name);
};

/// The columns that a model uses. It is computed once from the training data, and every later file is read by it.
struct Schema {
  std::vector<Column> columns;
  Numbered numbered;

  [[nodiscard]] Index width() const { return std::ssize(columns); }
  [[nodiscard]] std::optional<Index> find(Role role) const;
  /// A column of the files may share its name with one that a formula computes.
  [[nodiscard]] std::optional<Index> find(const std::string& name, bool is_computed = false) const;
  [[nodiscard]] std::optional<Index> find_clusters() const;
  [[nodiscard]] const Column& target() const;
  /// Indices into `columns`.
  [[nodiscard]] std::vector<Index> features() const;

  void skips_weightless_rows() {
    if (const std::optional<Index> weights = find(Role::weight)) columns[*weights].skips_zeros = true;
  }

  [[nodiscard]] Record save() const;
  static Schema load(const Record& record);
};

}  // namespace lgm
