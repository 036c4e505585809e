#pragma once

#include "data/formats/text_file.hpp"
#include "data/text/csv_records.hpp"
#include "data/text/dialect.hpp"

namespace lgm {

/// A table with a header, whatever its delimiter.
class CsvFile final : public TextFile {
 public:
  CsvFile(const std::string& path, const Top& top, const Reading& reading);
  explicit CsvFile(const std::string& path) : CsvFile(path, read_top(path, {}), {}) {}

  [[nodiscard]] const Header& header() const override { return header_; }
  [[nodiscard]] Preview preview() override { return {dialect_.first_rows, dialect_.decimal}; }
  void read(const Share& share, Cells& cells, const ChunkSink& sink) override;

  [[nodiscard]] Decimal decimal() const { return dialect_.decimal; }
  /// Visits each record below the header.
  void each_record(const std::function<void(const CsvRecord&)>& visit) const;

 private:
  CsvFile(const std::string& path, const Reading& reading, Dialect dialect);
  /// The characters of a row without any value.
  [[nodiscard]] std::string blanks() const { return std::string(" \t\r\n") + dialect_.syntax.delimiter; }
  /// Refuses a segment that ends the file with a row that is labelled as totals.
  void refuse_totals(const Segment& segment, Index line) const;
  void require_width(const CsvRecord& record) const;

  Dialect dialect_;
  Header header_;
  bool keeps_all_rows_;
};

}  // namespace lgm
