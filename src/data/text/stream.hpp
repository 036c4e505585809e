#pragma once

#include <memory>

#include "data/text/unpacker.hpp"

namespace lgm {

/// A plain or compressed file as UTF-8. Offsets count the bytes that it gives.
class TextStream {
 public:
  /// `encoding` is a name that iconv knows, or empty for UTF-8.
  TextStream(std::string path, const std::string& encoding);

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Whether its offsets are the file's own, so that it can be entered midway at no cost.
  [[nodiscard]] bool is_plain() const { return file_->is_plain() && !converter_; }
  /// Why it ended early; empty if it has not.
  [[nodiscard]] const std::string& damage() const { return damage_; }

  /// Unless the stream is plain, this reads up to the offset, and from the start if that lies behind.
  void seek(Index offset);
  /// Appends that many bytes, or fewer at the end. Returns how many.
  Index read(Index bytes, std::string& text);

 private:
  Index read_stored(Index bytes, std::string& text);
  Index read_decoded(Index bytes, std::string& text);
  /// Adds to `decoded_`. Returns false at the end.
  bool decode_more();

  std::string path_;
  std::string encoding_;
  std::unique_ptr<Unpacker> file_;
  std::shared_ptr<void> converter_;
  Index offset_ = 0;
  std::string undecoded_;
  std::string decoded_;
  std::string damage_;
};

}  // namespace lgm
