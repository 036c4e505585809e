#include "data/graph_file.hpp"

#include <set>

#include "data/formats/csv_file.hpp"
#include "data/text/fields.hpp"
#include "data/text/names.hpp"

namespace lgm {

void read_graph(const std::string& path, Column& areas) {
  const CsvFile file(path);
  Strings header = file.header().names();
  const Index skipped = header.size() == 3 && header[0].empty() ? 1 : 0;  // R and pandas write row names there.
  header.erase(header.begin(), header.begin() + skipped);
  if (header.size() != 2)
    refuse("{}: there are {} columns, but a graph has two: an area and its neighbour.", file.header().where(),
           header.size());
  std::vector<std::array<std::string, 2>> pairs;
  std::map<std::string, Index, decltype(&level_precedes)> numbers(level_precedes);
  file.each_record([&](const CsvRecord& record) {
    for (Index side = 0; std::string & name : pairs.emplace_back()) {
      // An island may have a missing neighbour.
      const std::string_view text = record.fields[skipped + (is_missing(record.fields[skipped + side]) ? 0 : side)];
      name = is_missing(text) ? "" : level_name(text).value_or("");
      if (name.empty())
        refuse("{}:{}: column '{}' is missing or not UTF-8, but needs an area.", path, record.line, header[side]);
      numbers[name] = side++;
    }
  });
  if (numbers.contains(header[0]) && numbers.contains(header[1]))
    refuse("{}: this line names two areas, but a graph starts with a header, such as area,neighbour.",
           file.header().where());
  Strings names;
  for (auto& [name, number] : numbers) {
    number = std::ssize(names);
    names.push_back(name);
  }
  areas.levels = std::move(names);
  std::set<std::array<Index, 2>> edges;
  for (const auto& [first, second] : pairs) {
    const auto [low, high] = std::minmax(numbers.at(first), numbers.at(second));
    if (low != high) edges.insert({low, high});
  }
  if (edges.empty()) refuse("{}: no two areas are neighbours.", path);
  areas.edges = std::vector(edges.begin(), edges.end());
  areas.graph = path;
}

}  // namespace lgm
