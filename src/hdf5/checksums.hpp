// HDF5's own checksums miss a long attribute, and a chunk that a crash has zeroed together with its checksum. So each
// group has the attribute `checksums`, with a line "CRC-32 name" for each text and array.
#pragma once

#include <fmt/format.h>
#include <zlib.h>

#include <span>

#include "core/types.hpp"

namespace lgm::hdf5 {

inline constexpr const char* kChecksums = "checksums";

/// The CRC-32 of values that may come in pieces.
class Checksum {
 public:
  template <class Range>
  Checksum& add(const Range& values) {
    const auto bytes = std::as_bytes(std::span(values.data(), static_cast<std::size_t>(values.size())));
    sum_ = crc32_z(sum_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    return *this;
  }
  [[nodiscard]] std::string line(const std::string& name) const { return fmt::format("{:08x} {}\n", sum_, name); }

 private:
  uLong sum_ = 0;
};

template <class Range>
std::string checksum_line(const std::string& name, const Range& values) {
  return Checksum().add(values).line(name);
}

/// The name under which the piece of Slabs from this row on is listed. Those of a vector have one line, as an Array
/// has.
inline std::string slab_name(const std::string& name, Index first) { return fmt::format("{}@{}", name, first); }

}  // namespace lgm::hdf5
