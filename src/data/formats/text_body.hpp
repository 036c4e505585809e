#pragma once

#include "data/formats/source.hpp"

namespace lgm {

/// How ranks share the text below a header. Each reads its own range of a plain file. A compressed or re-encoded one
/// cannot be entered midway, so all its sharers unpack it, and take turns to parse a segment.
class TextBody {
 public:
  TextBody(std::string path, std::string encoding, bool has_quotes, Cut body);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] Stretch survey(const Share& share) const;
  void each_segment(const Share& share, const std::function<void(const Segment&)>& visit) const;

  /// Whether the file has nothing after this segment but these characters.
  [[nodiscard]] bool is_followed_only_by(const Segment& segment, std::string_view characters) const;

 private:
  /// The segment that a Share with a `first_line` names.
  [[nodiscard]] std::string read_again(const Share& share) const;

  std::string path_;
  std::string encoding_;
  bool has_quotes_;
  Cut body_;
  /// It stays open, so that segments that are read again in order are unpacked once.
  mutable std::optional<TextStream> rereading_;
  mutable std::optional<TextStream> looking_ahead_;  ///< The same for `is_followed_only_by`.
};

}  // namespace lgm
