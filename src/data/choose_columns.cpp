#include "data/choose_columns.hpp"

#include <algorithm>
#include <set>

#include "data/column_kinds.hpp"
#include "data/formula_columns.hpp"
#include "data/level_order.hpp"
#include "data/load.hpp"
#include "data/shares.hpp"

namespace lgm {
namespace {

/// Reads all the index:value pairs to find their range. They become ordinary dense columns, which gives the same result
/// as a table would, unless they are many and mostly zero.
Numbered survey_pairs(Cluster& cluster, const Spec& spec, Source* table) {
  constexpr Index kMostAlwaysDense = 200;
  constexpr Index kZerosForSparse = 10;
  Cells cells({.numbered = Numbered::any()}, table != nullptr ? names_of_tables(cluster) : spec.data.files,
              Use::predicting);
  std::array<double, 3> most{0, -1, 0};  // The highest index, minus the lowest, and the largest value.
  std::array<std::uint64_t, 2> counts{};
  const ChunkSink sink = [&](const Chunk& chunk) {
    if (chunk.fault) std::rethrow_exception(chunk.fault);
    const SparseRows& pairs = chunk.columns.sparse;
    for (const double index : pairs.indices) most = {std::max(most[0], index), std::max(most[1], -index), most[2]};
    for (const double value : pairs.values) most[2] = std::max(most[2], std::abs(value));
    counts = {counts[0] + chunk.columns.rows, counts[1] + pairs.values.size()};
  };
  if (table == nullptr) read_shares(cluster, spec.data.reading, cells, sink);
  if (table != nullptr) cluster.together([&] { table->read({.file = cluster.rank()}, cells, sink); });
  cluster.maximum(most);
  cluster.sum(counts);
  Numbered numbered{static_cast<Index>(-most[1]), static_cast<Index>(most[0]) + 1, false, most[2]};
  const Index width = numbered.end - numbered.first;
  const bool names_columns =
      spec.has_formula() || !spec.data.features.empty() || !spec.data.ignore.empty() || !spec.data.categorical.empty();
  const bool is_thin = width > kMostAlwaysDense && counts[1] * kZerosForSparse < counts[0] * width;
  numbered.is_sparse = spec.model == ModelKind::glm && !names_columns && (is_thin || width > kMostColumns);
  return numbered;
}

/// Gives each column of the first file at most one role.
class RoleAssignment {
 public:
  RoleAssignment(const Spec& spec, Source& source, const Numbered& numbered)
      : spec_(spec),
        orders_(spec.data.level_order, source),
        header_(source.header()),
        kinds_(column_kinds(header_, source.preview(), spec.data.reading.na_values)),
        schema_{.numbered = numbered} {
    for (const Index field : orders_.listed_fields()) kinds_[field].is_declared = true;
    if (header_.matrix_width > 0) schema_.numbered = {1, header_.matrix_width + 1, false, 0, header_.is_transposed};
    if (header_.has_pairs && !numbered.is_sparse) name_pairs();
  }

  void add_target(Column target) {
    if (spec_.data.target.empty() && !header_.label) {
      refuse_option("target", "is required.");
    }
    target.name = spec_.data.target.empty() ? header_.names()[header_.label.value()] : spec_.data.target;
    const bool names_label = header_.has_pairs && !Numbered::number(target.name);
    claim(names_label ? header_.label.value() : header_.require(target.name, "--target"), "--target");
    target.role = Role::target;
    schema_.columns.push_back(std::move(target));
  }

  void add_role(const std::string& name, Role role, Domain domain, const std::string& option) {
    if (name.empty()) return;
    claim(header_.require(name, option), option);
    Column& column = schema_.columns.emplace_back(Column{name, role, domain, option});
    column.is_optional = column.describes_target();
  }

  Schema with_features(Strings& warnings) && {
    const std::set<Index> ignored = fields_of(spec_.data.ignore, "--ignore");
    for (const std::string& name : spec_.glm.random) {
      if (name.find('|') == std::string::npos || header_.find(name)) continue;
      refuse_option("random",
                    "takes only names of columns. For a random slope, write a --formula, as in 'y ~ x + (x | g)'.");
    }
    const std::set<Index> random = fields_of(spec_.glm.random, "--random");
    std::set<Index> categorical = fields_of(spec_.data.categorical, "--categorical");
    for (const Index field : ignored) claim(field, "--ignore");
    Strings names = spec_.data.features.empty() ? other_columns(categorical, random, warnings) : spec_.data.features;
    std::erase_if(names,
                  [&](const std::string& name) { return ignored.contains(header_.require(name, "--features")); });
    const std::set<Index> named = fields_of(names, "--features");
    std::ranges::copy_if(spec_.glm.random, std::back_inserter(names),
                         [&](const std::string& name) { return !named.contains(header_.require(name, "--random")); });
    for (const std::string& name : names) {
      const Index field = header_.require(name, "--features");
      const bool is_random = random.contains(field);
      const bool is_declared = categorical.erase(field) > 0 || is_random || kinds_[field].is_declared;
      claim(field, is_random ? "--random" : "--features");
      schema_.columns.push_back({name, Role::feature, is_declared ? Domain::category : kinds_[field].domain,
                                 is_declared ? "--categorical" : "", is_random});
    }
    if (!categorical.empty())
      refuse_option("categorical", "names '{}', which is not a feature.", header_.names()[*categorical.begin()]);
    return finished();
  }

  Schema with_formula(Column target, Strings& warnings) && {
    for (const Index field : fields_of(spec_.data.ignore, "--ignore")) claim(field, "--ignore");
    Strings others;
    if (Formula::parse(spec_.glm.formula).has_dot)
      others = other_columns(fields_of(spec_.data.categorical, "--categorical"), {}, warnings);
    add_formula_columns(spec_, header_, kinds_, std::move(target), others, schema_);
    return finished();
  }

 private:
  /// A column that the model reads as numbers gives its clusters through a computed one.
  void add_clusters() {
    const Index field = header_.require(spec_.glm.cluster, "--cluster");
    const auto found = std::ranges::find_if(
        schema_.columns, [&](const Column& each) { return !each.is_computed() && header_.find(each.name) == field; });
    if (found != schema_.columns.end() && found->domain == Domain::category)
      return static_cast<void>(found->names_clusters = true);
    if (found != schema_.columns.end() && found->role != Role::feature && found->role != Role::source)
      refuse("column '{}' has two roles; one is --cluster.", found->name);
    Column column{header_.names()[field], Role::source, Domain::category, "--cluster"};
    if (found != schema_.columns.end()) {
      column.name = "(cluster)";
      column.expression = Expression{Expression::Kind::name, found->name}.source();
    }
    column.is_optional = column.names_clusters = true;
    schema_.columns.push_back(std::move(column));
  }

  Schema finished() {
    if (!spec_.glm.cluster.empty()) add_clusters();
    for (Column& column : schema_.columns) {
      const std::optional<Index> field =
          column.has_levels() && !column.is_computed() ? header_.find(column.name) : std::nullopt;
      column.is_text = field && kinds_[*field].is_text;
    }
    return orders_.applied_to(std::move(schema_));
  }

  void name_pairs() {
    const Numbered& numbered = schema_.numbered;
    Strings names = header_.names();
    if (!spec_.data.features.empty() && numbered.end > kMostColumns) {
      std::ranges::copy_if(spec_.data.features, std::back_inserter(names), [&](const std::string& name) {
        return Numbered::number(name).value_or(numbered.end) < numbered.end;
      });
    } else if (numbered.end > kMostColumns) {
      refuse(
          "{}: its {} features are too many to be columns. Use --model glm on all of them, or name some in --features.",
          header_.where(), numbered.end - numbered.first);
    } else {
      for (Index number = numbered.first; number < numbered.end; ++number) names.push_back(Numbered::name(number));
    }
    header_ = Header(header_.where(), names);
    header_.label = 0;
    header_.has_pairs = true;
    kinds_.resize(names.size());
  }

  void claim(Index field, const std::string& option) {
    if (!claimed_.insert(field).second) refuse("column '{}' has two roles; one is {}.", header_.names()[field], option);
  }

  [[nodiscard]] std::set<Index> fields_of(const Strings& names, const std::string& option) const {
    std::set<Index> fields;
    for (const std::string& name : names) fields.insert(header_.require(name, option));
    return fields;
  }

  /// The default features: every column that has no role yet, except a row index.
  Strings other_columns(const std::set<Index>& categorical, const std::set<Index>& random, Strings& warnings) const {
    Strings names;
    const bool is_alone = kinds_.size() - claimed_.size() == 1;
    for (Index field = 0; field < std::ssize(kinds_); ++field) {
      const std::string& name = header_.names()[field];
      if (claimed_.contains(field) || (!spec_.glm.cluster.empty() && header_.find(spec_.glm.cluster) == field))
        continue;
      if (!kinds_[field].is_index || categorical.contains(field) || random.contains(field) ||
          (is_alone && name == "X")) {
        names.push_back(name);
      } else if (!name.empty()) {
        warnings.push_back(
            fmt::format("{}: column '{}' looks like a row index, so it is no feature unless --features names it.",
                        header_.where(), name));
      } else if (field > 0 && kinds_[field].has_values) {
        warnings.push_back(fmt::format("{}: column {} has no name, so it is no feature.", header_.where(), field + 1));
      }
    }
    return names;
  }

  const Spec& spec_;
  LevelOrders orders_;
  Header header_;
  std::vector<ColumnKind> kinds_;
  Schema schema_;
  std::set<Index> claimed_;
};

}  // namespace

Schema choose_columns(Cluster& cluster, const Spec& spec, Source* table, const Column& target, Strings& warnings) {
  std::unique_ptr<Source> first;
  const bool has_pairs = cluster.from_root([&] {
    if (table == nullptr) first = open_source(spec.data.files.front(), spec.data.reading);
    return (table != nullptr ? *table : *first).header().has_pairs;
  });
  const Numbered numbered = has_pairs ? survey_pairs(cluster, spec, table) : Numbered();
  return cluster.from_root([&] {
    RoleAssignment roles(spec, table != nullptr ? *table : *first, numbered);
    if (!spec.has_formula()) roles.add_target(target);
    if (numbered.is_sparse && spec.is_categorical())
      refuse_option("likelihood",
                    "categorical has a dense covariance, and these sparse features are too many for one.\nName some in "
                    "--features, or fit each class against the rest with logistic.");
    roles.add_role(spec.data.weights, Role::weight, Domain::count, "--weights");
    roles.add_role(spec.data.sampling_weights, Role::weight, Domain::non_negative, "--sampling-weights");
    roles.add_role(spec.data.precision_weights, Role::precision, Domain::positive, "--precision-weights");
    if (!spec.has_formula() || !Formula::parse(spec.glm.formula).event)
      roles.add_role(spec.data.event, Role::event, Domain::indicator, "--event");
    roles.add_role(spec.data.left_censored, Role::left_censored, Domain::indicator, "--left-censored");
    roles.add_role(spec.data.upper, Role::upper, Domain::real, "--upper");
    roles.add_role(spec.data.noise_column, Role::noise, Domain::positive, "--noise-column");
    if (spec.has_formula()) return std::move(roles).with_formula(target, warnings);
    roles.add_role(spec.data.offset, Role::offset, Domain::real, "--offset");
    roles.add_role(spec.data.trials, Role::trials, Domain::count, "--trials");
    return std::move(roles).with_features(warnings);
  });
}

Column choose_lone_column(Cluster& cluster, const Spec& spec, Source* table, const std::string& name,
                          const std::string& option, bool is_category) {
  const Schema found = cluster.from_root([&] {
    const std::unique_ptr<Source> file =
        table == nullptr ? open_source(spec.data.files.front(), spec.data.reading) : nullptr;
    Source& source = table != nullptr ? *table : *file;
    std::ignore = source.header().require(name, "--" + option);
    const Spec alone{.data = {.files = spec.data.files,
                              .reading = spec.data.reading,
                              .features = {name},
                              .categorical = is_category ? Strings{name} : Strings()}};
    Strings unused;
    return RoleAssignment(alone, source, {}).with_features(unused);
  });
  Column column = found.columns.at(0);
  column.role = Role::source;
  return column;
}

}  // namespace lgm
