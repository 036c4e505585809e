#include <unistd.h>

#include <fstream>

#include "core/unicode.hpp"
#include "data/text/csv_records.hpp"
#include "data/text/dates.hpp"
#include "data/text/dialect.hpp"
#include "data/text/fields.hpp"
#include "data/text/names.hpp"
#include "data/text/time_axis.hpp"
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

TEST(Fields, TheShortCutForNumbersChangesNothing) {
  for (const char* text : {"", "-", "1.", ".5", "1.2.3", "1,5", "1e3", "--1", "1234567890123456"})
    EXPECT_TRUE(std::isnan(parse_short_number(text))) << text;
  EXPECT_TRUE(std::signbit(parse_short_number("-0.0")));
  for_all([] {
    std::string text = std::to_string(between(-99'999'999'999'999, 99'999'999'999'999) >> between(0, 47));
    const Index places = between(0, 14);
    if (places > 0 && places < std::ssize(text) - (text[0] == '-' ? 1 : 0)) text.insert(text.size() - places, ".");
    RC_ASSERT(parse_short_number(text) == std::stod(text));
  });
}

TEST(Fields, ANumberTooSmallForADoubleIsZero) {
  for (const char* text : {"1e-400", "-2.5E-9999"}) EXPECT_EQ(parse_number(text), 0) << text;
  EXPECT_EQ(parse_number("5e-324"), 5e-324);
  EXPECT_FALSE(parse_number("1" + std::string(400, '0') + "e-5"));
}

TEST(Fields, OnlyWhatASpreadsheetCouldRunIsGuarded) {
  for (const char* text : {"=A1", " =1", "@SUM(A1)", "+1+1", "-2-3", "-cmd|' /C calc'!A0", "+Sheet2!A1", "\t=1"})
    EXPECT_TRUE(csv_text(text).starts_with("\"'")) << text;
  for (const char* text : {"-Xk3_ab", "-Xk-3", "@handle", "+44 20 7946", "007", "-1.5e-3", "-", "a=b"})
    EXPECT_FALSE(could_run_as_formula(text)) << text;
  EXPECT_EQ(csv_text("=A1", false), "=A1");
}

TEST(Unicode, NoControlCharacterIsPrinted) {
  EXPECT_EQ(printable("a\x1b[2J\u009B\t\x7f\u00E9\xE9"), "a\\u001b[2J\\u009b \\u007f\u00E9\\xe9");
  EXPECT_EQ(printable_json("[\n\"\u009B\u00E9\"]"), "[\n\"\\u009b\u00E9\"]");
}

TEST(Dates, AnAxisGivesTheBitsOfItsTimesText) {
  const auto days = [](const char* units, double count) { return TimeAxis::parse(units).value().days(count); };
  EXPECT_EQ(days("hours since 2024-02-28", 31), parse_time("2024-02-29 07:00"));
  EXPECT_EQ(days("ns since 1970-01-01", -1e9), parse_time("1969-12-31 23:59:59"));
  EXPECT_EQ(days("day since 2000-1-1 12:00:00", 1), parse_time("2000-01-02 12:00"));
  for (const char* units : {"", "m", "days since 2000-13-01", "days since then"}) EXPECT_FALSE(TimeAxis::parse(units));
}

TEST(Dialect, EachWayToWriteAQuoteIsFound) {
  const std::vector<Strings> expected{{"7\" disk", "1"}, {"a, b", "2"}, {"say \"hi\"", "3"}};
  for (const auto& [quotes, text] :
       {std::pair(Quotes::doubled, "s,x\n\"7\"\" disk\",1\n\"a, b\",2\n\"say \"\"hi\"\"\",3\n"),
        {Quotes::backslash, "\"s\" \"x\"\n\"7\\\" disk\" 1\n\"a, b\" 2\n\"say \\\"hi\\\"\" 3\n"},
        {Quotes::literal, "s\tx\n7\" disk\t1\n\"a, b\"\t2\nsay \"hi\"\t3\n"}}) {
    const Dialect found = find_dialect("file", {text}, {});
    EXPECT_EQ(found.syntax.quotes, quotes) << text;
    EXPECT_EQ(found.first_rows, expected) << text;
  }
  const Top ambiguous{"s\tx\n\"Heroes\" (song)\t1\n\"open\t2\n"};
  EXPECT_EQ(find_dialect("file", ambiguous, {}).syntax.quotes, Quotes::doubled);
  EXPECT_EQ(find_dialect("file", ambiguous, {.delimiter = "\t", .quotes = "literal"}).first_rows,
            (std::vector<Strings>{{"\"Heroes\" (song)", "1"}, {"\"open", "2"}}));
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
        split_records(path, *segment, {}, [&](const CsvRecord& record) {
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
