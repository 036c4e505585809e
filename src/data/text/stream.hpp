#pragma once

#include <memory>

#include "core/types.hpp"

struct gzFile_s;

namespace lgm {

/// A plain or gzipped file as UTF-8. Offsets count the bytes that it gives.
class TextStream {
 public:
  /// `encoding` is a name that iconv knows, or empty for UTF-8.
  TextStream(std::string path, const std::string& encoding);

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Whether its offsets are the file's own, so that it can be entered midway at no cost.
  [[nodiscard]] bool is_plain() const { return is_plain_; }
  /// Why it ended early; empty if it has not.
  [[nodiscard]] const std::string& damage() const { return damage_; }

  /// Only on a stream that has not been read.
  void skip(Index bytes);
  /// Appends that many bytes, or fewer at the end. Returns how many.
  Index read(Index bytes, std::string& text);

 private:
  Index read_stored(Index bytes, std::string& text);
  /// Adds to `decoded_`. Returns false at the end.
  bool decode_more();

  std::string path_;
  std::string encoding_;
  std::shared_ptr<gzFile_s> file_;
  std::shared_ptr<void> converter_;
  bool is_plain_ = false;
  std::string undecoded_;
  std::string decoded_;
  std::string damage_;
};

}  // namespace lgm
