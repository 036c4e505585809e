#include <archive.h>
#include <archive_entry.h>

#include "core/error.hpp"
#include "data/text/segments.hpp"
#include "property.hpp"
#include "scratch.hpp"

namespace lgm {
namespace {

std::string packed(const std::string& text, const char* compression) {
  std::string bytes(text.size() + 1000, '\0');
  std::size_t used = 0;
  const std::unique_ptr<archive, decltype(&archive_write_free)> out(archive_write_new(), archive_write_free);
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(), archive_entry_free);
  archive_write_add_filter_by_name(out.get(), compression);
  archive_write_set_filter_option(out.get(), nullptr, "compression-level", "1");
  archive_write_set_format_raw(out.get());
  archive_write_set_bytes_in_last_block(out.get(), 1);
  archive_write_open_memory(out.get(), bytes.data(), bytes.size(), &used);
  archive_entry_set_filetype(entry.get(), AE_IFREG);
  archive_write_header(out.get(), entry.get());
  archive_write_data(out.get(), text.data(), text.size());
  archive_write_close(out.get());
  return bytes.substr(0, used);
}

std::string numbered_lines(Index first, Index count) {
  std::string text;
  for (Index k = first; k < first + count; ++k) text += fmt::format("{},{}\n", k, k * k % 977);
  return text;
}

class EveryCompression : public testing::TestWithParam<const char*> {
 protected:
  /// It is nothing if the file is refused.
  std::optional<std::string> text_in(const std::string& bytes) try {
    std::string text;
    for (Segments segments({folder_.write("file", bytes), ""}, false); const auto segment = segments.next();)
      text += segment->text;
    return text;
  } catch (const InputError&) {
    return std::nullopt;
  }

  ScratchFolder folder_;
  const std::string text_ = numbered_lines(0, 900);
  const std::string first_ = packed(numbered_lines(0, 300), GetParam());
  const std::string both_ = first_ + packed(numbered_lines(300, 600), GetParam());
};

TEST_P(EveryCompression, AllMembersAreReadAndNothingMayFollowThem) {
  EXPECT_EQ(text_in(both_), text_);
  for (const char* tail : {"1", "900,1\n901,2\n902,3\n903,4\n"}) EXPECT_EQ(text_in(both_ + tail), std::nullopt) << tail;
}

TEST_P(EveryCompression, AFileThatIsCutShortIsRefused) {
  for_all([&] {
    const Index length = between(20, std::ssize(both_) - 1);
    RC_ASSERT(length == std::ssize(first_) || !text_in(both_.substr(0, length)).has_value());
  });
}

TEST_P(EveryCompression, AFlippedBitIsRefusedOrHarmless) {
  // The checksum of zstd is optional, and libarchive may write none. Then only the marks that start a member tell.
  const bool has_checksum = std::string_view(GetParam()) != "zstd";
  for_all([&] {
    std::string bytes = both_;
    const Index place = has_checksum ? between(0, std::ssize(bytes) - 1) : std::ssize(first_) + between(0, 3);
    bytes[place] ^= static_cast<char>(1 << between(0, 7));
    RC_ASSERT(text_in(bytes).value_or(text_) == text_);
  });
}

TEST_P(EveryCompression, AnyOffsetCanBeSought) {
  TextStream stream(folder_.write("file", both_), "");
  for_all([&] {
    const Index offset = between(0, std::ssize(text_));
    std::string found;
    stream.seek(offset);
    stream.read(50, found);
    RC_ASSERT(found == text_.substr(offset, 50));
  });
}

INSTANTIATE_TEST_SUITE_P(Unpacker, EveryCompression, testing::Values("gzip", "bzip2", "xz", "zstd"));

TEST(Unpacker, ZerosMayPadAGzipFile) {
  const ScratchFolder folder;
  TextStream stream(folder.write("file", packed("1,2\n", "gzip") + std::string(512, '\0')), "");
  std::string text;
  stream.read(100, text);
  EXPECT_EQ(text + stream.damage(), "1,2\n");
}

}  // namespace
}  // namespace lgm
