#include "data/header.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "data/fields.hpp"

namespace lgm {

Header::Header(std::string path, const CsvRecord& record)
    : path_(std::move(path)), line_(record.line), names_(record.fields.begin(), record.fields.end()) {
  const auto bad = std::ranges::find_if_not(names_, is_utf8);
  if (bad != names_.end()) {
    refuse("{}:{}: the name of column {} is not UTF-8. Save the file as UTF-8.", path_, line_,
           bad - names_.begin() + 1);
  }
}

std::optional<Index> Header::find(const std::string& name) const {
  const auto first = std::ranges::find(names_, name);
  if (first == names_.end()) return std::nullopt;
  if (std::find(first + 1, names_.end(), name) != names_.end()) {
    refuse("{}:{}: two columns are named {}. Rename one.", path_, line_, quoted_field(name));
  }
  return first - names_.begin();
}

Index Header::require(const std::string& name, const std::string& wanted_by) const {
  if (const auto found = find(name)) return *found;
  constexpr std::size_t kMostListed = 20;
  std::string listed;
  for (std::size_t c = 0; c < std::min(names_.size(), kMostListed); ++c) {
    listed += (c > 0 ? ", " : "") + quoted_field(names_[c]);
  }
  const bool other_delimiter = names_[0].find_first_of(";\t|") != std::string::npos;
  refuse("{}:{}: there is no column {}, which {} needs.\nThe columns are {}{}.{}", path_, line_, quoted_field(name),
         wanted_by, listed, names_.size() > kMostListed ? ", ..." : "",
         other_delimiter ? " Fields must be separated by commas." : "");
}

Strings read_text_column(const Strings& paths, const std::string& name, const std::string& wanted_by) {
  Strings texts;
  for (const std::string& path : paths) {
    std::optional<Index> field;
    read_csv(path, [&](const CsvRecord& record) {
      if (field) {
        texts.emplace_back(record.fields[*field]);
      } else {
        field = Header(path, record).require(name, wanted_by);
      }
      return true;
    });
  }
  return texts;
}

}  // namespace lgm
