#include "data/formats/text_body.hpp"

namespace lgm {

TextBody::TextBody(std::string path, std::string encoding, bool has_quotes, Cut body)
    : path_(std::move(path)), encoding_(std::move(encoding)), has_quotes_(has_quotes), body_(body) {}

Stretch TextBody::survey(const Share& share) const {
  TextStream stream(path_, encoding_);
  if (!stream.is_plain()) return {};
  return survey_stretch(std::move(stream), has_quotes_, std::max(share.from, body_.offset), share.to);
}

void TextBody::each_segment(const Share& share, const std::function<void(const Segment&, bool)>& visit) const {
  TextStream stream(path_, encoding_);
  const bool is_plain = stream.is_plain();
  auto [start, end] = std::pair(body_, kEndOfFile);
  if (is_plain && share.sharers > 1) std::tie(start, end) = records_of_stretch(share.stretches, share.turn, body_);
  if (end <= start.offset) return;
  Segments segments(std::move(stream), has_quotes_, start, end);
  for (Index number = 0; const auto segment = segments.next(); ++number) {
    if (is_plain || number % share.sharers == share.turn) visit(*segment, segments.has_ended() && end >= share.size);
  }
}

}  // namespace lgm
