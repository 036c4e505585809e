#include "data/files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "data/text/names.hpp"
#include "hdf5/record_file.hpp"
#include "hdf5/table.hpp"

namespace lgm {
namespace {

namespace fs = std::filesystem;

/// Spark and Hadoop leave marks, checksums and empty parts beside the data, and lgm may keep a run there.
bool is_part(const fs::directory_entry& entry) {
  const std::string name = entry.path().filename();
  std::error_code gone;
  if (name.find_first_of("._") == 0 || (entry.is_regular_file(gone) && entry.file_size(gone) == 0)) return false;
  return !is_temporary(name) && !name.ends_with(".lock") && !name.ends_with(".previous") &&
         !name.ends_with(".truth.json") && !(entry.is_regular_file(gone) && hdf5::is_run_file(entry.path()));
}

Strings checked_parts_of(const std::string& folder) {
  Strings parts = parts_of(folder);
  std::error_code error;
  if (parts.empty()) {
    const fs::directory_iterator trial(folder, error);
    refuse("cannot read {}: {}.", folder, error ? error.message() : "the folder has no data file");
  }
  std::ranges::sort(parts, naturally_precedes);
  for (const std::string& part : parts) {
    if (fs::is_directory(part, error))
      refuse(
          "{} is a folder inside a folder of parts. Name the files themselves.\nFor partitions of Parquet, such as "
          "year=2024, use lgm-convert.",
          part);
  }
  return parts;
}

void refuse_conversion_among_parts(const Strings& files) {
  std::map<fs::path, std::string> converted;
  std::map<fs::path, std::string> other;
  for (const std::string& file : files)
    (hdf5::is_converted(file) ? converted : other).emplace(fs::path(file).parent_path(), file);
  for (const auto& [folder, file] : converted) {
    if (!other.contains(folder)) continue;
    refuse(
        "{} was written by lgm convert, and is read as well as {}. If it was made from the files beside it, their rows "
        "count twice.\nName it alone, or give --keep-all-rows.",
        file, other[folder]);
  }
}

}  // namespace

Strings parts_of(const std::string& folder) {
  std::error_code not_a_folder;
  Strings parts;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, not_a_folder)) {
    if (is_part(entry)) parts.push_back(entry.path());
  }
  return parts;
}

void require_file(const std::string& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error))
    refuse("cannot read {}: {}.", path, error ? error.message() : "it is not an ordinary file");
}

Strings list_files(const Strings& paths) {
  Strings files;
  for (const std::string& path : paths) {
    std::error_code absent;
    std::ranges::move(fs::is_directory(path, absent) ? checked_parts_of(path) : Strings{path},
                      std::back_inserter(files));
  }
  for (const std::string& file : files) require_file(file);
  return files;
}

void require_distinct_rows(const Strings& files, const Reading& reading) {
  if (files.size() < 2 || reading.keeps_all_rows) return;
  std::map<std::pair<dev_t, ino_t>, std::string> seen;
  for (const std::string& file : files) {
    struct stat status {};
    if (::stat(file.c_str(), &status) != 0) continue;
    const auto [first, is_new] = seen.try_emplace({status.st_dev, status.st_ino}, file);
    if (!is_new)
      refuse("{} and {} are one file, so its rows would count twice.\nName it once, or give --keep-all-rows.",
             first->second, file);
  }
  refuse_conversion_among_parts(files);
}

void require_effect(const Reading& reading, const Strings& paths) {
  if (paths.empty()) return;
  if (!reading.datasets.empty() && std::ranges::none_of(paths, hdf5::is_hdf5)) {
    refuse_option("datasets", "applies only to HDF5, and {} is not.", paths[0]);
  }
  const Reading of_any_format{
      .datasets = reading.datasets, .na_values = reading.na_values, .keeps_all_rows = reading.keeps_all_rows};
  if (reading != of_any_format && std::ranges::all_of(paths, hdf5::is_hdf5)) {
    refuse("--delimiter, --decimal, --quotes, --encoding and --skip-rows apply only to text, and {} is HDF5.",
           paths[0]);
  }
}

}  // namespace lgm
