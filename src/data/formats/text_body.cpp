#include "data/formats/text_body.hpp"

namespace lgm {

TextBody::TextBody(std::string path, std::string encoding, bool has_quotes, Cut body)
    : path_(std::move(path)), encoding_(std::move(encoding)), has_quotes_(has_quotes), body_(body) {}

Stretch TextBody::survey(const Share& share) const {
  TextStream stream(path_, encoding_);
  if (!stream.is_plain()) return {};
  return survey_stretch(std::move(stream), has_quotes_, std::max(share.from, body_.offset), share.to);
}

std::string TextBody::read_again(const Share& share) const {
  TextStream& stream = rereading_ ? *rereading_ : rereading_.emplace(path_, encoding_);
  std::string text;
  stream.seek(share.from);
  if (stream.read(share.to - share.from, text) < share.to - share.from)
    refuse("{} has changed while it was being read.", path_);
  return text;
}

bool TextBody::is_followed_only_by(const Segment& segment, std::string_view characters) const {
  constexpr Index kBytesAtATime = 256;
  TextStream& stream = looking_ahead_ ? *looking_ahead_ : looking_ahead_.emplace(path_, encoding_);
  stream.seek(segment.start.offset + std::ssize(segment.text));
  for (std::string text; stream.read(kBytesAtATime, text) > 0; text.clear()) {
    if (text.find_first_not_of(characters) != std::string::npos) return false;
  }
  return true;
}

void TextBody::each_segment(const Share& share, const std::function<void(const Segment&)>& visit) const {
  if (share.first_line > 0) return visit({read_again(share), {share.from, share.first_line}});
  TextStream stream(path_, encoding_);
  const bool is_plain = stream.is_plain();
  auto [start, end] = std::pair(body_, kEndOfFile);
  if (is_plain && share.sharers > 1) std::tie(start, end) = records_of_stretch(share.stretches, share.turn, body_);
  if (end <= start.offset) return;
  Segments segments(std::move(stream), has_quotes_, start, end);
  for (Index number = 0; const auto segment = segments.next(); ++number) {
    if (is_plain || number % share.sharers == share.turn) visit(*segment);
  }
}

}  // namespace lgm
