#include "cli/reading_options.hpp"

#include <cmath>

#include "data/files.hpp"

namespace lgm::cli {
namespace {

const Strings kQuoteChoices{"doubled", "backslash", "literal"};

void set_given(Reading& reading, const Arguments& arguments) {
  if (arguments.has("delimiter")) {
    const Value& value = arguments["delimiter"];
    reading.delimiter = contains({"tab", "\\t"}, value.text()) ? "\t" : (value.text() == "space" ? " " : value.text());
    if (reading.delimiter.size() != 1 || reading.delimiter.find_first_not_of(",;|:~^ \t") == 0) {
      value.reject("tab, space, or one of , ; | : ~ ^");
    }
  }
  if (arguments.has("decimal")) reading.decimal = arguments["decimal"].choice({".", ","});
  if (arguments.has("quotes")) reading.quotes = arguments["quotes"].choice(kQuoteChoices);
  if (arguments.has("na-values")) {
    reading.na_values = arguments["na-values"].text().empty() ? Strings() : arguments["na-values"].list();
    reading.na_values.emplace_back();
  }
  if (arguments.has("encoding")) reading.encoding = arguments["encoding"].text();
  if (arguments.has("skip-rows")) reading.skip_rows = arguments["skip-rows"].whole(0);
  if (arguments.has("datasets")) reading.datasets = arguments["datasets"].list();
}

}  // namespace

OptionGroup reading_group() {
  return {"How the files are written (found from each file unless given)",
          {{"delimiter", "CHAR", "between fields: , ; | tab or space"},
           {"decimal", "MARK", ". or , which also allows thousands separators"},
           {"quotes", "HOW", R"(inside a field: doubled, backslash as in "7\" disk", or literal as in 7" disk)",
            kQuoteChoices},
           {"na-values", "LIST",
            "what is missing besides an empty field, as -,. or ''; NA is then a category like any other"},
           {"skip-rows", "N", "the lines above the header"},
           {"encoding", "NAME", "such as windows-1252 or utf-16 (UTF-8)"},
           {"datasets", "NAMES", "in HDF5: the datasets, or the group, that make the table (all in the root)"}}};
}

void amend_reading(Options& options, const Arguments& arguments) {
  Strings paths = options.data;
  paths.insert(paths.end(), options.test.begin(), options.test.end());
  Reading given;
  set_given(given, arguments);
  require_effect(given, paths);
  set_given(options.reading, arguments);
}

Strings files_of(const Value& value) { return list_files(value.words()); }

double memory_of(const Arguments& arguments) {
  if (!arguments.has("memory")) return 0;
  std::string_view text = arguments["memory"].text();
  if (text.ends_with('B')) text.remove_suffix(1);
  const std::size_t unit =
      text.empty() ? std::string::npos : std::string_view("KMGT").find(static_cast<char>(std::toupper(text.back())));
  const double count = unit == std::string::npos ? 0 : parse_number(text.substr(0, text.size() - 1)).value_or(0);
  if (count <= 0) arguments["memory"].reject("a size with its unit, as 512M or 2G");
  return std::ldexp(count, 10 * static_cast<int>(unit + 1));
}

Input input_of(const Arguments& arguments, const Options& trained) {
  Input input{files_of(arguments["data"]),
              {.na_values = trained.reading.na_values},
              arguments.has("missing") ? arguments["missing"].choice(kMissingOption.choices) : trained.missing,
              memory_of(arguments),
              1,
              Reuse::once};
  set_given(input.reading, arguments);
  require_effect(input.reading, input.paths);
  return input;
}

}  // namespace lgm::cli
