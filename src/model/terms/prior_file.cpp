
#include "model/terms/prior_file.hpp"
#include <map>

#include "core/error.hpp"
#include "core/linalg.hpp"
#include "data/formats/csv_file.hpp"
#include "data/text/fields.hpp"

namespace lgm {
namespace {

/// A --prior file: the columns `name` and `mean`, then either `sd` or one column of the covariance for each name.
class PriorFile {
 public:
  PriorFile(const std::string& path, const Strings& names) : path_(path), file_(path) {
    for (Index j = 0; j < std::ssize(names); ++j) unused_[names[j]] = j;
    file_.each_record([&](const CsvRecord& record) { add_row(record); });
    if (rows_.empty()) refuse("{}: there is no row below the header.", path);
  }

  [[nodiscard]] GivenPrior prior() const {
    const auto count = std::ssize(rows_);
    const bool has_sd = file_.header().find("sd").has_value();
    std::vector<Index> columns(count);
    Vector mean(count);
    Matrix spread(count, has_sd ? 1 : count);
    for (Index k = 0; k < count; ++k) {
      columns[k] = rows_[k].weight;
      mean[k] = number(rows_[k], "mean", false);
      for (Index l = 0; l < spread.cols(); ++l) {
        spread(k, l) = number(rows_[k], has_sd ? "sd" : rows_[l].name, has_sd || k == l);
      }
    }
    if (has_sd) return {columns, mean, spread.col(0).asDiagonal()};
    const Vector sd = spread.diagonal().cwiseSqrt();
    const Matrix correlation = spread.cwiseQuotient(sd * sd.transpose());
    const auto factor = cholesky(correlation);
    if (!factor || (correlation - correlation.transpose()).cwiseAbs().maxCoeff() > 1e-8) {
      refuse("{}: the covariance is not symmetric and positive definite.", path_);
    }
    return {columns, mean, sd.asDiagonal() * *factor};
  }

 private:
  struct Row {
    std::string name;
    Index weight;
    Index line;
    Strings fields;
  };

  void add_row(const CsvRecord& record) {
    const std::string name(record.fields[file_.header().require("name", "--prior")]);
    const auto weight = unused_.extract(name);
    if (!weight) {
      refuse(
          "{}:{}: column 'name' is {}, which is repeated or is no fixed coefficient of the model.\n"
          "The names are (intercept), COLUMN and COLUMN=LEVEL.",
          path_, record.line, quoted_field(name));
    }
    rows_.push_back({name, weight.mapped(), record.line, Strings(record.fields.begin(), record.fields.end())});
  }

  [[nodiscard]] double number(const Row& row, const std::string& column, bool positive) const {
    const std::string& field = row.fields[file_.header().require(column, "--prior, without a column 'sd',")];
    const auto value = parse_number(field, file_.decimal());
    if (!value || (positive && *value <= 0)) {
      refuse("{}:{}: column '{}' is {}, but --prior needs a number{}.", path_, row.line, column, quoted_field(field),
             positive ? " > 0" : "");
    }
    return *value;
  }

  std::string path_;
  CsvFile file_;
  std::map<std::string, Index> unused_;
  std::vector<Row> rows_;
};

}  // namespace

GivenPrior GivenPrior::read(const std::string& path, const Strings& names) { return PriorFile(path, names).prior(); }

/// A record has the factor as prior_mixing times diag(prior_sd), and without the former if that is I.
Record GivenPrior::save() const {
  Record record;
  record.set_indices("prior_weights", columns).set_vector("prior_mean", mean).set_vector("prior_sd", lower.diagonal());
  if (!is_upper(lower)) record.set_matrix("prior_mixing", lower * lower.diagonal().cwiseInverse().asDiagonal());
  return record;
}

GivenPrior GivenPrior::load(const Record& record) {
  const Matrix sds = record.vector("prior_sd").asDiagonal();
  return {record.indices("prior_weights"), record.vector("prior_mean"),
          record.has("prior_mixing") ? product(record.matrix("prior_mixing"), sds) : sds};
}

}  // namespace lgm
