#include "model/glm/prior.hpp"

#include <fmt/ranges.h>
#include <map>

#include "core/error.hpp"
#include "core/linalg.hpp"
#include "core/plural.hpp"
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

  [[nodiscard]] Record structure() const {
    const auto count = std::ssize(rows_);
    const bool has_sd = file_.header().find("sd").has_value();
    Vector weights(count);
    Vector mean(count);
    Matrix spread(count, has_sd ? 1 : count);
    for (Index k = 0; k < count; ++k) {
      weights[k] = static_cast<double>(rows_[k].weight);
      mean[k] = number(rows_[k], "mean", false);
      for (Index l = 0; l < spread.cols(); ++l) {
        spread(k, l) = number(rows_[k], has_sd ? "sd" : rows_[l].name, has_sd || k == l);
      }
    }
    Record record;
    record.set_vector("prior_weights", weights).set_vector("prior_mean", mean);
    if (has_sd) return record.set_vector("prior_sd", spread);
    const Vector sd = spread.diagonal().cwiseSqrt();
    const Matrix correlation = spread.cwiseQuotient(sd * sd.transpose());
    const auto factor = cholesky(correlation);
    if (!factor || (correlation - correlation.transpose()).cwiseAbs().maxCoeff() > 1e-8) {
      refuse("{}: the covariance is not symmetric and positive definite.", path_);
    }
    // diag(sd) L = T diag(sd)
    return record.set_vector("prior_sd", sd)
        .set_matrix("prior_mixing", factor->cwiseProduct(sd * sd.cwiseInverse().transpose()));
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
          "{}:{}: column 'name' is {}, which is repeated or is no coefficient of the model.\n"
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

Record Prior::read(const std::string& path, const Strings& names) { return PriorFile(path, names).structure(); }

Prior::Prior(const Spec& spec, const Design& design, const Record& structure)
    : mean_(Vector::Zero(design.size)),
      given_sds_(Vector::Constant(design.size, spec.glm.intercept_sd)),
      groups_(design.size) {
  if (design.intercept) groups_[0] = -1;
  for (const Design::Category& category : design.categories) {
    category_groups_.push_back(category.random ? group_count_++ : 0);
    std::fill_n(groups_.begin() + category.first, category.size(), category_groups_.back());
  }
  if (!structure.has("prior_weights")) return;
  const Eigen::VectorXi named = structure.vector("prior_weights").cast<int>();
  mean_(named) = structure.vector("prior_mean");
  given_sds_(named) = structure.vector("prior_sd");
  for (const int j : named) groups_[j] = -1;
  if (!structure.has("prior_mixing")) return;
  mixing_ = Matrix::Identity(design.size, design.size);
  mixing_(named, named) = structure.matrix("prior_mixing");
}

Vector Prior::sds(const Vector& theta) const {
  const Vector learned = theta.array().exp();
  Vector all = given_sds_;
  for (Index j = 0; j < all.size(); ++j) {
    if (groups_[j] >= 0) all[j] = learned[groups_[j]];
  }
  return all;
}

Matrix Prior::unwhitened(const Vector& sds, const Matrix& u) const {
  const Matrix scaled = sds.asDiagonal() * u;
  return is_correlated() ? product(mixing_, scaled) : scaled;
}

Matrix Prior::whitened(const Vector& sds, const Matrix& gradients) const {
  return sds.asDiagonal() * (is_correlated() ? inner_product(mixing_, gradients) : gradients);
}

bool has_default_prior(const Spec& spec) {
  return !spec.has_formula() && spec.glm.prior_sd == GlmSpec().prior_sd && !spec.glm.learn_prior_sd &&
         spec.glm.prior.empty() && spec.bounds_evidence() && spec.objective.covariance == CovarianceForm::full;
}

/// Under a flat prior on those weights, one Newton step would move the mean by (H - I_ordinary)^-1 m_ordinary.
std::string shrinkage_warning(const Strings& names, const Vector& mean, const Vector& variances, Matrix hessian,
                              const std::vector<bool>& is_ordinary) {
  constexpr double kLargestHarmlessShift = 0.25;
  constexpr double kAlmostFlat = 1e-6;
  constexpr Index kMostNamed = 5;
  Vector pull = Vector::Zero(mean.size());
  for (Index j = 0; j < mean.size(); ++j) {
    if (!is_ordinary[j]) continue;
    hessian(j, j) -= 1 - kAlmostFlat;
    pull[j] = mean[j];
  }
  const std::optional<Matrix> lower = cholesky(std::move(hessian));
  if (!lower) return "";
  const Vector shifts = solve_from_cholesky(*lower, pull).cwiseAbs().cwiseQuotient(variances.cwiseSqrt());
  std::vector<Index> moved;
  for (Index j = 0; j < mean.size(); ++j) {
    if (is_ordinary[j] && shifts[j] > kLargestHarmlessShift) moved.push_back(j);
  }
  if (moved.empty()) return "";
  std::ranges::stable_sort(moved, std::greater(), [&](Index j) { return shifts[j]; });
  Strings parts;
  for (const Index j : std::span(moved).first(std::min(std::ssize(moved), kMostNamed)))
    parts.push_back(fmt::format("{} by {:.2g}", names[j], shifts[j]));
  return fmt::format(
      "the default prior moves {} by over a quarter of an sd: {}{}. For the estimates of other GLM "
      "programs, give --prior-sd 100 or a --formula.",
      count_of(moved.size(), "coefficient"), fmt::join(parts, ", "), parts.size() < moved.size() ? ", ..." : "");
}

}  // namespace lgm
