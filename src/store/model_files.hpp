#pragma once

#include <map>

#include "core/spec.hpp"

namespace lgm {

/// Checksums of the files in Spec::model_files, such as --prior, taken when a run began.
class ModelFiles {
 public:
  ModelFiles() = default;
  explicit ModelFiles(const Spec& spec);

  /// The absolute paths of the files.
  [[nodiscard]] Strings paths() const;
  /// Refuses a file that has been edited since.
  void require_unchanged() const;

  /// A JSON object, with each file's CRC-32 under its path.
  [[nodiscard]] std::string to_json() const;
  static ModelFiles from_json(const std::string& text);

 private:
  std::map<std::string, std::uint32_t> checksums_;
};

}  // namespace lgm
