#include <unistd.h>

#include <fstream>

#include "data/text/csv_records.hpp"
#include "data/text/dates.hpp"
#include "data/text/fields.hpp"
#include "data/text/names.hpp"
#include "property.hpp"

namespace lgm {
namespace {

using Records = std::vector<std::pair<Index, Strings>>;

TEST(Fields, NumbersAreReadOrRefusedButNeverGuessed) {
  EXPECT_EQ(parse_number("+1.5e3"), 1500);
  EXPECT_EQ(parse_number("tRue"), 1);
  EXPECT_EQ(parse_number("-1,5", {','}), -1.5);
  EXPECT_EQ(parse_number("1,234,567.5", {'.', true}), 1234567.5);
  EXPECT_EQ(parse_number("-1.234,5", {',', true}), -1234.5);
  EXPECT_EQ(parse_number("1\u202F234,5", {',', true}), 1234.5);
  for (const char* text : {"", "-", "1,234", "1.5x", "inf", "1e999", "+-1", "0x10"})
    EXPECT_FALSE(parse_number(text)) << text;
  for (const char* text : {"1,23", "0,123", "1234,567", "1.2,345"})
    EXPECT_FALSE(parse_number(text, {'.', true})) << text;
  EXPECT_FALSE(parse_number("1.234", {','}));
  for (const char* text : {"(12)", "5 %", "$1,200.50", "\u22123", "4-"}) EXPECT_TRUE(looks_numeric(text)) << text;
  for (const char* text : {"18-24", "A1", "-", "3 kg"}) EXPECT_FALSE(looks_numeric(text)) << text;
}

TEST(Fields, TheShortCutForIntegersChangesNothing) {
  for (const char* text : {"", "-", "1.0", "1e3", "--1", "1234567890123456"})
    EXPECT_TRUE(std::isnan(parse_short_integer(text))) << text;
  for_all([] {
    const std::string text = std::to_string(between(-999'999'999'999'999, 999'999'999'999'999) >> between(0, 50));
    RC_ASSERT(parse_short_integer(text) == parse_number(text).value_or(kNaN));
  });
}

TEST(Dates, AreDaysSince1970) {
  EXPECT_EQ(parse_time("2024-02-29"), 19782);
  EXPECT_EQ(parse_time("1969-12-31T18:00:00Z"), -0.25);
  EXPECT_EQ(parse_time("2024/02/29 14:00:00.000+02:00"), 19782.5);
  EXPECT_EQ(parse_time("2024-02-29 06:30 -0530"), 19782.5);
  EXPECT_EQ(parse_time("06:00"), 0.25);
  for (const char* text : {"2023-02-29", "2024-01", "01/02/2024", "2024-01-01 25:00", "19782"})
    EXPECT_FALSE(parse_time(text)) << text;
  for (const char* text : {"01/02/2024", "1.2.2024", "31 Jan 2024", "Jan 31, 2024 9:30 AM"})
    EXPECT_TRUE(looks_like_date(text)) << text;
  for_all([] {
    const double days = static_cast<double>(between(-4'000'000'000, 9'000'000'000)) / 86400;
    RC_ASSERT(std::abs(parse_time(format_time(days)).value_or(kInfinity) - days) < 1e-10);
  });
}

TEST(Names, OneCategoryHasOneName) {
  EXPECT_EQ(level_name("cafe\u0301 "), "caf\u00E9");
  for (const char* text : {"2", "2.0", "+2", "2.000e+00"}) EXPECT_EQ(level_name(text), "2");
  for (const char* text : {"002", "1.10", "12E3"}) EXPECT_EQ(level_name(text), text);
  EXPECT_FALSE(level_name("caf\xE9"));
}

/// Random records with every kind of line end, and quotes, commas and line ends inside fields.
std::pair<std::string, Records> any_table() {
  const auto pick = [](const Strings& choices) { return choices[between(0, std::ssize(choices) - 1)]; };
  std::string text;
  Records records;
  for (Index rows = between(1, 12); rows > 0; --rows) {
    records.emplace_back(1 + count_lines(text), Strings{"a"});
    text += 'a';
    for (Index fields = between(0, 3); fields > 0; --fields) {
      const std::string field = pick({"", "1.5", "x\ny", "\r\n\r\n", "\"", "\"\n\"", "p,q"});
      records.back().second.push_back(field);
      text.append(",").append(field.starts_with('\r') ? '"' + field + '"' : csv_text(field));
    }
    text += pick({"\n", "\r\n", "\r", "\n\n"});
  }
  return {text, records};
}

TEST(Segments, AnyByteRangesGiveEveryRecordOnceWithItsLine) {
  const std::string path = testing::TempDir() + "ranges" + std::to_string(getpid());
  for_all([&] {
    const auto [text, expected] = any_table();
    std::ofstream(path, std::ios::binary) << text;
    const Index ranks = between(1, 40);
    std::vector<Stretch> stretches;
    for (Index k = 0; k < ranks; ++k) {
      stretches.push_back(
          survey_stretch({path, ""}, true, std::ssize(text) * k / ranks, std::ssize(text) * (k + 1) / ranks));
    }
    Records found;
    for (Index k = 0; k < ranks; ++k) {
      const auto [start, end] = records_of_stretch(stretches, k, {});
      if (end <= start.offset) continue;
      for (Segments segments({path, ""}, true, start, end); const auto segment = segments.next();) {
        split_records(path, *segment, ',', [&](const CsvRecord& record) {
          found.emplace_back(record.line, Strings(record.fields.begin(), record.fields.end()));
        });
      }
    }
    RC_ASSERT(found == expected);
  });
  unlink(path.c_str());
}

}  // namespace
}  // namespace lgm
