#include "store/model_files.hpp"

#include <zlib.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/unicode.hpp"
#include "data/files.hpp"

namespace lgm {
namespace {

std::uint32_t checksum_of_file(const std::string& path) {
  require_file(path);
  std::ifstream file(path, std::ios::binary);
  std::array<char, 1 << 16> piece{};
  uLong checksum = 0;
  while (file.read(piece.data(), piece.size()).gcount() > 0)
    checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(piece.data()), file.gcount());
  return static_cast<std::uint32_t>(checksum);
}

}  // namespace

ModelFiles::ModelFiles(const Spec& spec) {
  for (const std::string& path : spec.model_files()) {
    // With --init the options also name the earlier run's files, which only an update reads.
    if (std::error_code absent; std::filesystem::is_regular_file(path, absent))
      checksums_[std::filesystem::absolute(path).lexically_normal()] = checksum_of_file(path);
  }
}

Strings ModelFiles::paths() const {
  Strings all;
  for (const auto& [path, checksum] : checksums_) all.push_back(path);
  return all;
}

void ModelFiles::require_unchanged() const {
  for (const auto& [path, checksum] : checksums_) {
    if (checksum_of_file(path) == checksum) continue;
    refuse(
        "{} has changed since the run began, so later candidates would not be comparable with earlier ones.\n"
        "Put the original back and resume, or start again with --force.",
        path);
  }
}

std::string ModelFiles::to_json() const {
  nlohmann::json json = nlohmann::json::object();
  for (const auto& [path, checksum] : checksums_) json[with_bytes_as_characters(path)] = checksum;
  return json.dump();
}

ModelFiles ModelFiles::from_json(const std::string& text) {
  const nlohmann::json json = nlohmann::json::parse(text);
  ModelFiles files;
  for (const auto& [path, checksum] : json.items()) files.checksums_[with_bytes_restored(path)] = checksum;
  return files;
}

}  // namespace lgm
