#include "model/glm/glm.hpp"

#include "core/error.hpp"
#include "core/linalg.hpp"
#include "model/glm/glm_evaluator.hpp"
#include "model/linear_form.hpp"

namespace lgm {
namespace {

/// Up to this many weights, a point estimate is found by Newton's method.
constexpr Index kMostForNewton = 2000;

class Glm final : public Latent {
 public:
  Glm(const Spec& spec, const Schema& schema, const Record& structure)
      : spec_(spec), schema_(schema), design_(spec, schema), prior_(spec, design_, structure) {}

  /// The intercept starts at `baseline`. q starts narrow, since under the prior a rate exp(f) can overflow.
  [[nodiscard]] Point start(double baseline) const {
    Vector theta = Vector::Constant(prior_.group_count(), std::log(spec_.glm.prior_sd));
    if (!spec_.is_fixed(Fixed::prior)) theta.tail(theta.size() - 1).setConstant(std::log(schema_.target().spread()));
    const Vector sds = prior_.sds(theta);
    Vector reach = sds;
    Index j = design_.intercept ? 1 : 0;
    for (const Index c : design_.numeric) {
      const Column& column = schema_.columns[c];
      const double of_wild_value = (column.most - column.least) / 1000;
      reach[j++] *= std::max(std::hypot(column.sd, column.mean - column.centre), of_wild_value) / column.scale;
    }
    reach.tail(size() - design_.first_sparse) *= schema_.numbered.largest;
    Point point{CovarianceForm::diagonal, Vector::Zero(size()), 1e-3 * reach.cwiseMax(1).cwiseInverse(), theta};
    if (design_.intercept && !prior_.is_correlated()) point.mean[0] = (baseline - prior_.mean()[0]) / sds[0];
    return point;
  }

  [[nodiscard]] std::string name() const override { return fmt::format("GLM with {} coefficients", size()); }
  [[nodiscard]] Index size() const override { return design_.size; }
  [[nodiscard]] bool has_conditional_variance() const override { return false; }
  [[nodiscard]] bool has_full_curvature(CovarianceForm form) const override {
    return form == CovarianceForm::full || prior_.is_correlated() ||
           (form == CovarianceForm::point && size() <= kMostForNewton);
  }

  [[nodiscard]] ParameterBounds bounds(const Vector& /*theta*/) const override {
    ParameterBounds bounds;
    for (Index group = 0; group < prior_.group_count(); ++group) {
      const bool learned =
          !spec_.is_fixed(Fixed::prior) && (group != Prior::kOrdinaryGroup || spec_.glm.learn_prior_sd);
      const double log_unit = std::log(schema_.target().spread());
      bounds.append(1, std::log(1e-6) + std::min(log_unit, 0.0), std::log(1e4) + std::max(log_unit, 0.0),
                    learned ? 1 : 0);
    }
    return bounds;
  }

  [[nodiscard]] std::vector<Vector> revivals(const Vector& theta) const override {
    std::vector<Vector> all;
    for (Index group = 0; group < theta.size(); ++group) {
      for (const double share : {0.3, 0.03}) {
        const double sd = share * schema_.target().spread();
        if (theta[group] < std::log(sd / 10)) all.emplace_back(theta)[group] = std::log(sd);
      }
    }
    return all;
  }

  [[nodiscard]] Index numbers_from_data(const Vector& theta) const override {
    return spec_.starts_warm() ? theta.size() : (bounds(theta).scale.array() > 0).count();
  }

  [[nodiscard]] Vector with_given_prior(Vector theta) const override {
    if (!spec_.glm.learn_prior_sd) theta[Prior::kOrdinaryGroup] = std::log(spec_.glm.prior_sd);
    return theta;
  }

  /// Rescales the whitened q so that the distribution of the unwhitened weights does not change.
  [[nodiscard]] Point transport(Point point, const Vector& theta) const override {
    const Vector ratio = prior_.sds(point.theta).cwiseQuotient(prior_.sds(theta));
    return {point.form, point.mean.cwiseProduct(ratio), ratio.asDiagonal() * point.cov_factor, theta};
  }

  [[nodiscard]] std::unique_ptr<LatentEvaluator> begin(const Query& query, const Point& point) const override {
    return std::make_unique<GlmEvaluator>(design_, prior_, has_full_curvature(point.form), query, point);
  }

  [[nodiscard]] std::vector<Hyperparameter> hyperparameters(const Point& point, const Warp& warp) const override {
    std::vector<Hyperparameter> named{{"prior_sd", std::exp(point.theta[Prior::kOrdinaryGroup])}};
    for (std::size_t k = 0; k < design_.categories.size(); ++k) {
      if (!design_.categories[k].random) continue;
      named.push_back({fmt::format("random_sd[{}]", schema_.columns[design_.categories[k].column].name),
                       warp.latent(0, 1).sd * std::exp(point.theta[prior_.category_groups()[k]])});
    }
    return named;
  }

  [[nodiscard]] std::optional<Coefficients> coefficients(const Point& point, const Warp& warp) const override {
    // coefficient = unit * w, and the intercept also takes up each column's centre.
    const Warp::Moments target = warp.latent(0, 1);
    Vector unit = Vector::Constant(size(), target.sd);
    Vector to_intercept = Vector::Zero(size());
    Index j = design_.intercept ? 1 : 0;
    for (const Index c : design_.numeric) {
      unit[j] /= schema_.columns[c].scale;
      to_intercept[j] = -unit[j] * schema_.columns[c].centre;
      ++j;
    }
    const auto in_units = [&](const Matrix& weights) {
      Matrix result = unit.asDiagonal() * weights;
      if (design_.intercept) result.row(0) += to_intercept.transpose() * weights;
      return result;
    };
    const Vector sds = prior_.sds(point.theta);
    Coefficients out{design_.names(schema_), in_units(prior_.mean() + prior_.unwhitened(sds, point.mean)), {}, {}};
    if (design_.intercept) out.mean[0] += target.mean;
    if (point.form != CovarianceForm::point && has_full_curvature(point.form)) {
      out.covariance = outer_square(in_units(prior_.unwhitened(sds, point.in_form(CovarianceForm::full).cov_factor)));
      out.sd = out.covariance.diagonal().cwiseSqrt();
    } else {
      const Vector weight_sd = point.variances().cwiseSqrt().cwiseProduct(sds);
      out.sd = unit.cwiseProduct(weight_sd);
      if (design_.intercept) out.sd[0] = std::hypot(out.sd[0], to_intercept.cwiseProduct(weight_sd).norm());
    }
    return out;
  }

  [[nodiscard]] LinearForm linear_form(const Point& point, const PredictorPart& /*part*/) const override {
    const Vector sds = prior_.sds(point.theta);
    const bool is_full = point.form != CovarianceForm::point && has_full_curvature(point.form);
    Matrix factor = is_full ? prior_.unwhitened(sds, point.in_form(CovarianceForm::full).cov_factor)
                            : Matrix(point.variances().cwiseSqrt().cwiseProduct(sds));
    return {.blocks = {{prior_.mean() + prior_.unwhitened(sds, point.mean), dense_spread(std::move(factor))}},
            .entries = [this, theta = point.theta](const Rows& rows, Index /*function*/) {
              return entries_of(rows, theta);
            }};
  }

  [[nodiscard]] Record describe(const Point& point) const override {
    const Vector sds = prior_.sds(point.theta);
    Record record;
    record.set_vector("prior_mean", prior_.mean(), "weight").set_vector("prior_sd", sds, "weight");
    if (prior_.is_correlated()) {
      record.set_matrix("prior_factor", prior_.unwhitened(sds, Matrix::Identity(size(), size())), "weight", "weight2");
    }
    return record;
  }

 private:
  [[nodiscard]] RowEntries entries_of(const Rows& rows, const Vector& theta) const {
    Index most_pairs = 0;
    for (Index i = 0; i < rows.count(); ++i)
      most_pairs = std::max(most_pairs, rows.sparse_start(i + 1) - rows.sparse_start(i));
    RowEntries out(rows.count(), design_.dense + std::ssize(design_.categories) + most_pairs);
    for (Index i = 0; i < rows.count(); ++i) {
      Index slot = 0;
      const auto put = [&](Index weight, double value) {
        out.weights(i, slot) = static_cast<std::int32_t>(weight);
        out.values(i, slot++) = value;
      };
      if (design_.intercept) put(0, 1);
      for (const Index c : design_.numeric) put(slot, rows.column(c)[i]);
      for (Index k = 0; k < std::ssize(design_.categories); ++k) {
        const Design::Category& category = design_.categories[k];
        const auto level = static_cast<Index>(rows.column(category.column)[i]);
        if (level == category.levels) {
          out.unseen[i] += std::exp(2 * theta[prior_.category_groups()[k]]);
        } else if (level >= category.first_level) {
          put(category.first + level - category.first_level, 1);
        }
      }
      const SparseRows& pairs = rows.sparse();
      for (Index k = rows.sparse_start(i); k < rows.sparse_start(i + 1); ++k) {
        if (pairs.indices[k] == Columns::kUnseen) {
          out.unseen[i] += square(pairs.values[k] * std::exp(theta[Prior::kOrdinaryGroup]));
        } else {
          put(design_.first_sparse + pairs.indices[k], pairs.values[k]);
        }
      }
    }
    return out;
  }

  const Spec& spec_;
  const Schema& schema_;
  Design design_;
  Prior prior_;
};

}  // namespace

Index count_glm_weights(const Spec& spec, const Schema& schema, const Rows& /*sample*/) {
  return Design(spec, schema).size;
}

Setup set_up_glm(const Spec& spec, const Schema& schema, const Rows& sample, const Observation& observation) {
  const Design design(spec, schema);
  if (design.size == 0) refuse("the model has no feature and no intercept, so there is nothing to fit.");
  Setup setup;
  setup.structure = spec.glm.prior.empty() ? Record() : Prior::read(spec.glm.prior, design.names(schema));
  if (!spec.glm.prior.empty() && spec.data.standardize && !design.numeric.empty()) {
    setup.notes.emplace_back(
        "the values in --prior apply to the standardised features and target. To give them in the data's own units, "
        "use --formula.");
  }
  setup.start = Glm(spec, schema, setup.structure).start(observation.baseline(sample));
  return setup;
}

std::unique_ptr<Latent> make_glm(const Spec& spec, const Schema& schema, const Record& structure) {
  return std::make_unique<Glm>(spec, schema, structure);
}

}  // namespace lgm
