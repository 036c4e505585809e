// HDF5's own checksums miss a long attribute, and a chunk that a crash has zeroed together with its checksum. So each
// group has the attribute `checksums`, with a line "CRC-32 name" for each text and array.
#pragma once

#include <fmt/format.h>
#include <zlib.h>

#include <span>

#include "core/types.hpp"

namespace lgm::hdf5 {

inline constexpr const char* kChecksums = "checksums";

template <class Range>
std::string checksum_line(const std::string& name, const Range& values) {
  const auto bytes = std::as_bytes(std::span(values.data(), static_cast<std::size_t>(values.size())));
  return fmt::format("{:08x} {}\n", crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()), name);
}

/// The name under which the piece of Slabs from this row on is listed.
inline std::string slab_name(const std::string& name, Index first) { return fmt::format("{}@{}", name, first); }

}  // namespace lgm::hdf5
