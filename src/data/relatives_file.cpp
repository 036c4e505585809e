#include "data/relatives_file.hpp"

#include <set>
#include <unordered_map>

#include "data/formats/csv_file.hpp"
#include "data/levels.hpp"
#include "data/text/fields.hpp"
#include "data/text/names.hpp"

namespace lgm {
namespace {

/// Sets the generations, and refuses an animal that is its own ancestor.
void count_generations(Pedigree& pedigree, const std::string& path, const std::vector<Index>& lines) {
  constexpr Index kUnvisited = -1;
  constexpr Index kOnPath = -2;
  std::vector<Index>& generations = pedigree.generations;
  generations.assign(pedigree.ids.size(), kUnvisited);
  std::vector<Index> path_up;
  for (Index start = 0; start < std::ssize(generations); ++start) {
    if (generations[start] == kUnvisited) path_up.push_back(start);
    while (!path_up.empty()) {
      const Index animal = path_up.back();
      generations[animal] = kOnPath;
      Index generation = 0;
      for (const Index parent : pedigree.parents[animal]) {
        if (parent < 0 || path_up.back() != animal) continue;
        if (generations[parent] == kOnPath)
          refuse("{}:{}: {} is its own ancestor, through its parent {}.", path, lines[animal],
                 quoted_field(pedigree.ids[animal]), quoted_field(pedigree.ids[parent]));
        if (generations[parent] == kUnvisited) path_up.push_back(parent);
        generation = std::max(generation, generations[parent] + 1);
      }
      if (path_up.back() != animal) continue;
      generations[animal] = generation;
      path_up.pop_back();
    }
  }
}

/// Another code for an unknown parent, such as -9, would make all the founders relatives.
void refuse_other_codes(const Pedigree& pedigree, const std::string& path, const std::vector<Index>& lines) {
  static const std::set<std::string> kCodes{"?", "*", "unknown", "Unknown", "UNKNOWN", "unk", "UNK", "none", "None"};
  for (std::size_t animal = 0; animal < lines.size(); ++animal) {
    const auto [sire, dam] = pedigree.parents[animal];
    for (const Index parent : {sire, dam}) {
      if (parent < 0 || lines[parent] > 0) continue;
      const std::string& id = pedigree.ids[parent];
      if (sire == dam || id.starts_with('-') || kCodes.contains(id))
        refuse(
            "{}:{}: the parent {} has no row, and looks like a code for an unknown one.\nWrite NA for that, or give it "
            "a row of its own.",
            path, lines[animal], quoted_field(id));
    }
  }
}

}  // namespace

Pedigree Pedigree::read(const std::string& path) {
  const CsvFile file(path);
  const Strings& header = file.header().names();
  const std::size_t skipped = header.size() == 4 && header[0].empty() ? 1 : 0;  // R and pandas write row names there.
  if (header.size() != skipped + 3)
    refuse("{}: there are {} columns, but a pedigree has three: an id and its two parents.", file.header().where(),
           header.size());
  Pedigree out;
  std::vector<Index> lines;  // 0 until the animal has a row.
  std::unordered_map<std::string, Index> numbers;
  file.each_record([&](const CsvRecord& record) {
    const auto number_in = [&](std::size_t field) -> Index {
      const std::string_view text = record.fields[skipped + field];
      const std::optional<std::string> name = level_name(text);
      if (!name) refuse("{}:{}: column '{}' is not UTF-8.", path, record.line, header[skipped + field]);
      if (is_missing(text) || name->empty() || *name == "." || *name == "0") return -1;
      const auto [entry, is_new] = numbers.try_emplace(*name, std::ssize(out.ids));
      if (!is_new) return entry->second;
      if (out.ids.size() == kMostLevels)
        refuse("{}:{}: a pedigree can have at most {} animals.", path, record.line, kMostLevels);
      out.ids.push_back(*name);
      out.parents.push_back({-1, -1});
      lines.push_back(0);
      return entry->second;
    };
    const Index animal = number_in(0);
    if (animal < 0)
      refuse("{}:{}: column '{}' is {}, which marks an unknown parent, but needs an id.", path, record.line,
             header[skipped], quoted_field(record.fields[skipped]));
    const std::array both{number_in(1), number_in(2)};
    if (lines[animal] > 0 && out.parents[animal] != both)
      refuse("{}:{}: {} has other parents on line {}.", path, record.line, quoted_field(out.ids[animal]),
             lines[animal]);
    out.parents[animal] = both;
    lines[animal] = record.line;
  });
  if (numbers.contains(header[skipped]))
    refuse("{}: this line names an animal, but a pedigree starts with a header, such as id,sire,dam.",
           file.header().where());
  if (std::ranges::all_of(out.parents, [](const auto& both) { return both[0] < 0 && both[1] < 0; }))
    refuse("{}: no animal has a known parent.", path);
  refuse_other_codes(out, path, lines);
  count_generations(out, path, lines);
  return out;
}

void Pedigree::add_ancestors(Index animal, Index mark, std::vector<Index>& marks, std::vector<Index>& out) const {
  std::vector<Index> path_up;
  if (std::exchange(marks[animal], mark) != mark) path_up.push_back(animal);
  while (!path_up.empty()) {
    const auto [sire, dam] = parents[path_up.back()];
    const Index next = sire >= 0 && marks[sire] != mark ? sire : (dam >= 0 && marks[dam] != mark ? dam : -1);
    if (next >= 0) {
      marks[path_up.emplace_back(next)] = mark;
    } else {
      out.push_back(path_up.back());
      path_up.pop_back();
    }
  }
}

RelationshipMatrix RelationshipMatrix::read(const std::string& path) {
  constexpr Index kMostIds = 5000;
  const CsvFile file(path);
  const Strings& header = file.header().names();
  if (std::ssize(header) > kMostIds + 1)
    refuse("{}: a covariance can have at most {} ids, and this has about {}.", file.header().where(), kMostIds,
           header.size());
  Index size = 0;
  file.each_record([&](const CsvRecord& /*record*/) { ++size; });
  const Index skipped = std::ssize(header) - size;
  if (size < 2 || (skipped != 0 && skipped != 1))
    refuse("{}: there are {} columns and {} rows, but a covariance is square, with the ids as its header.",
           file.header().where(), header.size(), size);
  RelationshipMatrix out{{}, Matrix(size, size)};
  std::set<std::string> seen;
  for (const std::string& name : std::span(header).subspan(skipped)) {
    if (!seen.insert(out.ids.emplace_back(level_name(name).value_or(name))).second)
      refuse("{}: the id {} is there twice.", file.header().where(), quoted_field(name));
  }
  Index i = 0;
  file.each_record([&](const CsvRecord& record) {
    // Rows that only have numbers, as R and pandas give them, are in the order of the columns.
    const std::string name = level_name(record.fields[0]).value_or("");
    if (skipped == 1 && name != out.ids[i] &&
        (!header[0].empty() || (name != std::to_string(i) && name != std::to_string(i + 1))))
      refuse("{}:{}: this row is {}, but column {} is {}. Rows and columns need the same order.", path, record.line,
             quoted_field(name), i + 2, quoted_field(out.ids[i]));
    for (Index j = 0; j < size; ++j) {
      const double value = out.values(i, j) = parse_number(record.fields[skipped + j], file.decimal()).value_or(kNaN);
      if (!std::isfinite(value) || (j == i && value <= 0))
        refuse("{}:{}: column '{}' is {}, but needs a number{}.", path, record.line, header[skipped + j],
               quoted_field(record.fields[skipped + j]), j == i ? " > 0" : "");
      if (j < i && std::abs(value - out.values(j, i)) > 1e-6 * out.values(j, j))
        refuse("{}:{}: column '{}' is {}, but its mirror image is {}. A covariance is symmetric.", path, record.line,
               header[skipped + j], value, out.values(j, i));
    }
    ++i;
  });
  return out;
}

}  // namespace lgm
