#include "data/formats/source.hpp"

#include <algorithm>
#include <filesystem>

#include "data/formats/csv_file.hpp"
#include "data/formats/hdf5_file.hpp"
#include "data/formats/libsvm_file.hpp"
#include "data/text/names.hpp"
#include "hdf5/table.hpp"

namespace lgm {
namespace {

namespace fs = std::filesystem;

/// Spark and Hadoop leave marks, checksums and empty parts beside the data.
bool is_part(const fs::directory_entry& entry) {
  return entry.path().filename().string().find_first_of("._") != 0 &&
         !(entry.is_regular_file() && entry.file_size() == 0);
}

Strings parts_of(const std::string& folder) {
  std::error_code error;
  Strings parts;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (!is_part(entry)) continue;
    if (entry.is_directory())
      refuse("{} is a folder inside a folder of parts. Name the files themselves.", entry.path().string());
    parts.push_back(entry.path());
  }
  if (parts.empty()) refuse("cannot read {}: {}.", folder, error ? error.message() : "the folder has no data file");
  std::ranges::sort(parts, naturally_precedes);
  return parts;
}

void require_file(const std::string& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error))
    refuse("cannot read {}: {}.", path, error ? error.message() : "it is not an ordinary file");
}

}  // namespace

std::pair<Index, Index> Share::of(Index count) const {
  __extension__ using Wide = __int128;
  return {static_cast<Index>(Wide{count} * from / size), static_cast<Index>(Wide{count} * to / size)};
}

std::unique_ptr<Source> open_source(const std::string& path, const Reading& reading, const Numbered& numbered) {
  require_file(path);
  if (hdf5::is_hdf5(path)) return open_hdf5(path, reading.datasets, numbered);
  const Top top = read_top(path, reading);
  if (reading.delimiter.empty() && is_libsvm(top.text, numbered.end > 0 && !top.text.empty()))
    return open_libsvm(path, top, reading);
  return std::make_unique<CsvFile>(path, top, reading);
}

Strings list_files(const Strings& paths) {
  Strings files;
  for (const std::string& path : paths) {
    std::error_code absent;
    std::ranges::move(fs::is_directory(path, absent) ? parts_of(path) : Strings{path}, std::back_inserter(files));
  }
  for (const std::string& file : files) require_file(file);
  return files;
}

void require_effect(const Reading& reading, const Strings& paths) {
  if (paths.empty()) return;
  if (!reading.datasets.empty() && std::ranges::none_of(paths, hdf5::is_hdf5)) {
    refuse("--datasets applies only to HDF5, and {} is not.", paths[0]);
  }
  if (reading != Reading{.datasets = reading.datasets} && std::ranges::all_of(paths, hdf5::is_hdf5)) {
    refuse("--delimiter, --decimal, --encoding and --skip-rows apply only to text, and {} is HDF5.", paths[0]);
  }
}

Strings read_text_column(const Strings& paths, const Reading& reading, const Numbered& numbered,
                         const std::string& name, const std::string& wanted_by) {
  Strings texts;
  for (const std::string& path : paths) {
    const auto source = open_source(path, reading, numbered);
    std::ranges::move(source->texts(source->header().require(name, wanted_by)), std::back_inserter(texts));
  }
  return texts;
}

}  // namespace lgm
