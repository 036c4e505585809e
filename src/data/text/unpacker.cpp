#include "data/text/unpacker.hpp"

#include <archive.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "core/error.hpp"

namespace lgm {
namespace {

constexpr std::size_t kPackedBytes = 1 << 16;  // How many compressed bytes are read at a time.

[[noreturn]] void throw_damaged(const char* detail) {
  throw Unpacker::Damage(
      fmt::format("the file is cut short or damaged ({})", detail == nullptr ? "unreadable" : detail));
}

[[noreturn]] void throw_trailing_bytes() {
  throw Unpacker::Damage("other bytes follow the compressed data, so a later part is damaged or was appended unpacked");
}

class PlainFile final : public Unpacker {
 public:
  explicit PlainFile(const std::string& path) : file_(std::fopen(path.c_str(), "rbe"), std::fclose) {
    if (!file_) refuse("cannot read {}: {}.", path, std::generic_category().message(errno));
  }

  std::size_t read(std::span<char> bytes) override {
    const std::size_t count = std::fread(bytes.data(), 1, bytes.size(), file_.get());
    if (std::ferror(file_.get()) != 0) throw Damage(std::generic_category().message(errno));
    return count;
  }
  [[nodiscard]] bool is_plain() const override { return true; }
  void seek(Index offset) override {
    if (fseeko(file_.get(), offset, SEEK_SET) != 0) throw Damage(std::generic_category().message(errno));
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

/// libarchive does not verify gzip's CRC-32, so it would return the wrong bytes of a damaged file. zlib does.
class GzipFile final : public Unpacker {
 public:
  explicit GzipFile(PlainFile file) : file_(std::move(file)) {
    constexpr int kGzipOnly = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipOnly) != Z_OK) throw std::bad_alloc();
  }
  ~GzipFile() override { inflateEnd(&stream_); }
  GzipFile(const GzipFile&) = delete;
  GzipFile& operator=(const GzipFile&) = delete;

  std::size_t read(std::span<char> bytes) override {
    stream_.next_out = reinterpret_cast<Bytef*>(bytes.data());
    const uInt room = stream_.avail_out = static_cast<uInt>(std::min<std::size_t>(bytes.size(), 1U << 30));
    while (stream_.avail_out == room) {
      if (stream_.avail_in == 0) {
        stream_.next_in = reinterpret_cast<Bytef*>(packed_.data());
        stream_.avail_in = static_cast<uInt>(file_.read(packed_));
      }
      const bool is_between_members = stream_.total_in == 0;
      if (is_between_members && stream_.avail_in == 0) return 0;
      if (is_between_members && *stream_.next_in == 0) {  // Tapes and block devices pad with zeros.
        ++stream_.next_in;
        --stream_.avail_in;
        continue;
      }
      const int code = inflate(&stream_, Z_NO_FLUSH);
      if (code == Z_STREAM_END) inflateReset(&stream_);
      if (code == Z_STREAM_END || code == Z_OK) continue;
      if (code == Z_MEM_ERROR) throw std::bad_alloc();
      if (stream_.total_in <= 2) throw_trailing_bytes();  // The two bytes that start a member are wrong.
      throw_damaged(code == Z_BUF_ERROR ? "it ends inside a gzip member" : stream_.msg);
    }
    return room - stream_.avail_out;
  }

 private:
  PlainFile file_;
  std::array<char, kPackedBytes> packed_{};
  z_stream stream_{};
};

class ArchiveFile final : public Unpacker {
 public:
  explicit ArchiveFile(const std::string& path)
      : archive_(archive_read_new(), archive_read_free), size_(std::filesystem::file_size(path)) {
    if (!archive_) throw std::bad_alloc();
    for (const auto support :
         {archive_read_support_filter_gzip, archive_read_support_filter_bzip2, archive_read_support_filter_xz,
          archive_read_support_filter_zstd, archive_read_support_format_raw, archive_read_support_format_empty}) {
      support(archive_.get());
    }
    archive_entry* entry = nullptr;
    if (archive_read_open_filename(archive_.get(), path.c_str(), kPackedBytes) != ARCHIVE_OK) fail();
    has_ended_ = archive_read_next_header(archive_.get(), &entry) == ARCHIVE_EOF;
  }

  /// libarchive counts the file itself as a filter, so one compression makes two.
  [[nodiscard]] bool is_only(int filter) const {
    return archive_filter_code(archive_.get(), 0) == filter && archive_filter_count(archive_.get()) <= 2;
  }

  std::size_t read(std::span<char> bytes) override {
    const la_ssize_t count = has_ended_ ? 0 : archive_read_data(archive_.get(), bytes.data(), bytes.size());
    if (count < 0) fail();
    has_ended_ = count == 0;
    if (has_ended_ && std::cmp_less(archive_filter_bytes(archive_.get(), -1), size_)) throw_trailing_bytes();
    return count;
  }

 private:
  [[noreturn]] void fail() const {
    if (archive_errno(archive_.get()) == ENOMEM) throw std::bad_alloc();
    throw_damaged(archive_error_string(archive_.get()));
  }

  std::unique_ptr<archive, decltype(&archive_read_free)> archive_;
  std::uintmax_t size_;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<Unpacker> unpack(const std::string& path) try {
  PlainFile file(path);
  if (!std::filesystem::is_regular_file(path)) refuse("cannot read {}: it is not an ordinary file.", path);
  auto archive = std::make_unique<ArchiveFile>(path);
  if (archive->is_only(ARCHIVE_FILTER_NONE)) return std::make_unique<PlainFile>(std::move(file));
  if (archive->is_only(ARCHIVE_FILTER_GZIP)) return std::make_unique<GzipFile>(std::move(file));
  return archive;
} catch (const Unpacker::Damage& damage) {
  refuse("{}:1: {}.", path, damage.what());
}

}  // namespace lgm
