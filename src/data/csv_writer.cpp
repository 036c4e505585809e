#include "data/csv_writer.hpp"

#include <fmt/compile.h>
#include <zlib.h>

#include <optional>
#include <system_error>

#include "core/atomic_file.hpp"
#include "data/text/fields.hpp"

namespace lgm {
namespace {

class TextOutput {
 public:
  explicit TextOutput(const OutputPath& path)
      : replacement_(path),
        file_(gzopen(replacement_.temporary().c_str(), path.name().ends_with(".gz") ? "wb1" : "wbT"), gzclose) {
    check(file_ != nullptr);
  }

  void write(std::string_view text) { check(gzfwrite(text.data(), 1, text.size(), file_.get()) == text.size()); }
  void commit() {
    check(gzclose(file_.release()) == Z_OK);
    replacement_.commit();
  }

 private:
  void check(bool succeeded) const {
    if (!succeeded) replacement_.fail(std::generic_category().message(errno));
  }

  Replacement replacement_;
  std::unique_ptr<gzFile_s, decltype(&gzclose)> file_;
};

}  // namespace

std::string csv_lines(const Matrix& rows, const Strings& first_fields) {
  fmt::memory_buffer text;
  for (Index i = 0; i < rows.rows(); ++i) {
    if (!first_fields.empty()) text.append(first_fields[i] + ',');
    for (Index c = 0; c < rows.cols(); ++c) {
      if (std::isnan(rows(i, c))) {
        text.append(std::string_view("NA"));
      } else {
        fmt::format_to(fmt::appender(text), FMT_COMPILE("{}"), rows(i, c));
      }
      text.push_back(c + 1 < rows.cols() ? ',' : '\n');
    }
  }
  return fmt::to_string(text);
}

void write_csv(Cluster& cluster, const OutputPath& path, const Strings& names, Index rounds,
               const std::function<std::string(Index)>& make_lines) {
  std::unique_ptr<TextOutput> file;
  cluster.together([&] {
    if (!cluster.is_root()) return;
    file = std::make_unique<TextOutput>(path);
    for (const std::string& name : names) file->write(csv_text(name) + (&name == &names.back() ? "\n" : ","));
  });
  for (Index round = 0; round < rounds; ++round) {
    cluster.stream_to_root(make_lines(round), [&](const std::string& text) { file->write(text); });
  }
  cluster.together([&] {
    if (file) file->commit();
  });
}

}  // namespace lgm
