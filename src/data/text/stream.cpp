#include "data/text/stream.hpp"

#include <iconv.h>

#include <system_error>

#include "core/error.hpp"
#include "data/text/fields.hpp"

namespace lgm {

TextStream::TextStream(std::string path, const std::string& encoding)
    : path_(std::move(path)), encoding_(encoding), file_(unpack(path_)) {
  if (encoding.empty()) return;
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    refuse_option("encoding", "is {}, but needs a name that `iconv --list` has, such as windows-1252.",
                  quoted_field(encoding));
  }
  converter_.reset(converter, iconv_close);
}

void TextStream::seek(Index offset) {
  if (is_plain()) return file_->seek(offset_ = offset);
  if (offset < offset_) *this = TextStream(path_, encoding_);
  constexpr Index kPiece = 1 << 18;
  for (std::string skipped; offset_ < offset && read(std::min(kPiece, offset - offset_), skipped) > 0;) skipped.clear();
}

Index TextStream::read_stored(Index bytes, std::string& text) {
  const Index before = std::ssize(text);
  Index count = 0;
  try {
    for (Index got = 1; got > 0 && count < bytes && damage_.empty(); count += got) {
      // The buffer grows in steps, so that a small file gets a small one.
      if (std::ssize(text) == before + count) text.resize(before + std::min(bytes, 16 * count + (1 << 12)));
      got = static_cast<Index>(file_->read(std::span(text).subspan(before + count)));
    }
  } catch (const Unpacker::Damage& damage) {
    damage_ = damage.what();
  }
  text.resize(before + count);
  return count;
}

bool TextStream::decode_more() {
  const bool has_more = damage_.empty() && read_stored(1 << 16, undecoded_) > 0;
  std::string text(4 * undecoded_.size(), '\0');
  char* from = undecoded_.data();
  char* to = text.data();
  std::size_t unread = undecoded_.size();
  std::size_t room = text.size();
  const bool is_wrong =
      iconv(converter_.get(), &from, &unread, &to, &room) == static_cast<std::size_t>(-1) && errno == EILSEQ;
  decoded_.append(text.data(), to);
  undecoded_.erase(0, undecoded_.size() - unread);
  if (damage_.empty() && (is_wrong || (!has_more && unread > 0)))
    damage_ = "this is not " + encoding_ + ". Check --encoding";
  return has_more;
}

Index TextStream::read_decoded(Index bytes, std::string& text) {
  while (std::ssize(decoded_) < bytes && decode_more()) {
  }
  const Index count = std::min(bytes, std::ssize(decoded_));
  text.append(decoded_, 0, count);
  decoded_.erase(0, count);
  return count;
}

Index TextStream::read(Index bytes, std::string& text) {
  const Index count = converter_ ? read_decoded(bytes, text) : read_stored(bytes, text);
  offset_ += count;
  return count;
}

}  // namespace lgm
