#include "data/formats/number_grid.hpp"

#include "core/error.hpp"
#include "data/formats/text_body.hpp"
#include "data/text/dialect.hpp"
#include "data/text/line_words.hpp"

namespace lgm {

Matrix read_number_grid(const std::string& path, double least) {
  std::vector<double> values;
  Index width = 0;
  TextBody(path, "", false, read_top(path, {}).start).each_segment({}, [&](const Segment& segment) {
    std::string spaced(segment.text);
    std::ranges::replace(spaced, ',', ' ');
    std::string_view text = spaced;
    for (Index line = segment.start.line; !text.empty(); ++line) {
      LineWords words(text);
      Index column = 0;
      for (auto word = words.next(); !word.empty(); word = words.next(), ++column) {
        values.push_back(parse_number(word).value_or(kNaN));
        if (values.back() >= least && std::abs(values.back()) < kLargestValue) continue;
        refuse("{}:{}: column {} is {}, but needs a number{}.", path, line, column + 1, quoted_field(word),
               std::isfinite(least) ? fmt::format(" >= {}", least) : "");
      }
      if (width == 0) width = column;
      if (column > 0 && column != width)
        refuse("{}:{}: the row has {} numbers, but the first has {}.", path, line, column, width);
    }
  });
  if (width == 0) refuse("{}:1: the file is empty.", path);
  return as_vector(values).reshaped(width, std::ssize(values) / width).transpose();
}

}  // namespace lgm
