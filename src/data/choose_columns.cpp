#include "data/choose_columns.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "data/fields.hpp"
#include "data/header.hpp"

namespace lgm {
namespace {

constexpr Index kRowsThatDecide = 1000;

struct Preview {
  Header header;
  /// Per column, numbers less other text. A vote, so that one typo is an error and does not make categories.
  std::vector<Index> numeric_lead;
};

Preview preview(const std::string& path) {
  std::vector<Preview> seen;
  Index rows = 0;
  read_csv(path, [&](const CsvRecord& record) {
    if (seen.empty()) {
      seen.push_back({Header(path, record), std::vector<Index>(record.fields.size())});
      return true;
    }
    for (std::size_t c = 0; c < record.fields.size(); ++c) {
      if (!is_missing(record.fields[c])) seen[0].numeric_lead[c] += parse_number(record.fields[c]) ? 1 : -1;
    }
    return ++rows < kRowsThatDecide;
  });
  return seen.at(0);
}

/// R's row names and pandas' index, also after pandas has read and written them again.
bool is_row_index(const std::string& name) { return name.empty() || name == "Unnamed: 0"; }

Column column_of(const std::string& name, Role role, Domain domain, const std::string& required_by) {
  Column column;
  column.name = name;
  column.role = role;
  column.domain = domain;
  column.required_by = required_by;
  return column;
}

}  // namespace

Schema choose_columns(const Options& options, Column target) {
  const Preview top = preview(options.data.front());
  Schema schema;
  Strings taken;
  const auto add = [&](const Column& column, const std::string& option) {
    std::ignore = top.header.require(column.name, option);
    if (contains(taken, column.name)) refuse("column '{}' has two roles; one is {}.", column.name, option);
    taken.push_back(column.name);
    schema.columns.push_back(column);
  };
  const auto add_role = [&](const std::string& name, Role role, Domain domain, const std::string& option) {
    if (!name.empty()) add(column_of(name, role, domain, option), option);
  };
  target.name = options.target;
  target.role = Role::target;
  add(target, "--target");
  add_role(options.weights, Role::weight, Domain::non_negative, "--weights");
  add_role(options.offset, Role::offset, Domain::real, "--offset");
  add_role(options.trials, Role::trials, Domain::count, "--trials");

  for (const std::string& name : options.ignore) {
    std::ignore = top.header.require(name, "--ignore");
    if (contains(taken, name)) refuse("column '{}' has two roles; one is --ignore.", name);
  }
  Strings features = options.features;
  if (features.empty()) {
    std::ranges::copy_if(top.header.names(), std::back_inserter(features),
                         [&](const std::string& name) { return !contains(taken, name) && !is_row_index(name); });
  }
  std::erase_if(features, [&](const std::string& name) { return contains(options.ignore, name); });
  for (const std::string& name : options.random) {
    std::ignore = top.header.require(name, "--random");
    if (contains(options.ignore, name)) refuse("column '{}' has two roles: --ignore and --random.", name);
    if (!contains(features, name)) features.push_back(name);
  }
  for (const std::string& name : options.categorical) {
    std::ignore = top.header.require(name, "--categorical");
    if (!contains(features, name)) refuse("--categorical names '{}', which is not a feature.", name);
  }
  for (const std::string& name : features) {
    const bool random = contains(options.random, name);
    const bool declared = random || contains(options.categorical, name);
    const bool is_text = top.numeric_lead[top.header.require(name, "--features")] < 0;
    Column column = column_of(name, Role::feature, declared || is_text ? Domain::category : Domain::real,
                              declared ? "--categorical" : "");
    column.random = random;
    add(column, random ? "--random" : "--features");
  }
  return schema;
}

}  // namespace lgm
