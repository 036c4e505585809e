#pragma once

#include <memory>
#include <stdexcept>

#include "core/types.hpp"

namespace lgm {

/// The bytes of a file that is plain, or compressed with gzip, bzip2, xz or zstd.
class Unpacker {
 public:
  /// The file cannot be read to its end, or has bytes beyond it. The message does not name the file.
  struct Damage : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  virtual ~Unpacker() = default;

  /// Returns how many bytes it has put there, which is 0 only at the end.
  virtual std::size_t read(std::span<char> bytes) = 0;
  /// Only a plain file can be entered midway.
  [[nodiscard]] virtual bool is_plain() const { return false; }
  virtual void seek(Index /*offset*/) { throw std::logic_error("a compressed file cannot be entered midway"); }
};

/// Detects the compression from the file's content. Refuses a file that cannot be opened.
std::unique_ptr<Unpacker> unpack(const std::string& path);

}  // namespace lgm
