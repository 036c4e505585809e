#include "data/level_order.hpp"

#include <set>
#include "data/formats/csv_file.hpp"
#include "data/text/names.hpp"

namespace lgm {

LevelOrders::LevelOrders(const std::string& path, const Source& source) : source_(source) {
  if (path.empty()) return;
  const CsvFile file(path);
  const Index of_column = file.header().require("column", "--level-order");
  const Index of_level = file.header().require("level", "--level-order");
  std::set<std::pair<Index, std::string>> seen;
  file.each_record([&](const CsvRecord& record) {
    const Index field =
        source.header().require(std::string(record.fields[of_column]), fmt::format("{}:{}", path, record.line));
    const std::string level = normal_name(record.fields[of_level]).value_or("");
    if (level.empty()) refuse("{}:{}: column 'level' is empty or not UTF-8.", path, record.line);
    if (!seen.emplace(field, level).second)
      refuse("{}:{}: column 'level' has {} a second time.", path, record.line, quoted_field(level));
    listed_[field].push_back(level);
  });
}

std::vector<Index> LevelOrders::listed_fields() const {
  std::vector<Index> fields;
  for (const auto& [field, levels] : listed_) fields.push_back(field);
  return fields;
}

Schema LevelOrders::applied_to(Schema schema) const {
  for (Column& column : schema.columns) {
    const std::optional<Index> field = column.has_levels() && !column.is_computed() && column.graph.empty()
                                           ? source_.header().find(column.name)
                                           : std::nullopt;
    if (!field) continue;
    Strings order = listed_.contains(*field) ? listed_.at(*field) : source_.level_order(*field);
    for (std::string& level : order) level = normal_name(level).value_or("");
    std::erase(order, "");
    column.levels = std::move(order);
  }
  return schema;
}

}  // namespace lgm
