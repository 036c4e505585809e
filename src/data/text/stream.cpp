#include "data/text/stream.hpp"

#include <iconv.h>
#include <zlib.h>

#include <system_error>

#include "core/error.hpp"
#include "data/text/fields.hpp"

namespace lgm {

TextStream::TextStream(std::string path, const std::string& encoding)
    : path_(std::move(path)), encoding_(encoding), file_(gzopen(path_.c_str(), "rb"), gzclose) {
  if (!file_) refuse("cannot read {}: {}.", path_, std::generic_category().message(errno));
  gzbuffer(file_.get(), 1 << 16);
  is_plain_ = gzdirect(file_.get()) != 0 && encoding.empty();
  if (encoding.empty()) return;
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    refuse("--encoding is {}, but needs a name that `iconv --list` has, such as windows-1252.", quoted_field(encoding));
  }
  converter_.reset(converter, iconv_close);
}

void TextStream::skip(Index bytes) {
  if (converter_) {
    std::string skipped;
    read(bytes, skipped);
  } else if (gzseek(file_.get(), bytes, SEEK_SET) < 0) {
    damage_ = "the file is cut short or damaged";
  }
}

Index TextStream::read_stored(Index bytes, std::string& text) {
  const std::size_t before = text.size();
  Index count = 0;
  for (Index piece = 1 << 12, got = 0, wanted = 0; got == wanted && count < bytes;
       piece *= 16) {  // A small file gets a small buffer.
    wanted = std::min(piece, bytes - count);
    text.resize(before + count + wanted);
    count += got = static_cast<Index>(gzfread(text.data() + before + count, 1, wanted, file_.get()));
  }
  text.resize(before + count);
  int code = Z_OK;
  gzerror(file_.get(), &code);  // A gzip file that is cut short reads like one that ends.
  if (code != Z_OK)
    damage_ = code == Z_ERRNO ? std::generic_category().message(errno) : "the file is cut short or damaged";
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

Index TextStream::read(Index bytes, std::string& text) {
  if (!converter_) return read_stored(bytes, text);
  while (std::ssize(decoded_) < bytes && decode_more()) {
  }
  const Index count = std::min(bytes, std::ssize(decoded_));
  text.append(decoded_, 0, count);
  decoded_.erase(0, count);
  return count;
}

}  // namespace lgm
