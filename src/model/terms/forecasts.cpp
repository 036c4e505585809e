#include "model/terms/forecasts.hpp"

#include <mutex>

#include "model/terms/copies.hpp"
#include "model/terms/design_panel.hpp"

namespace lgm {
namespace {

/// The fixed factors in which one row has a new category.
std::vector<Index> new_categories(const Schema& schema, const std::vector<Index>& factors, const Rows& rows,
                                  Index row) {
  std::vector<Index> found;
  std::ranges::copy_if(factors, std::back_inserter(found), [&](Index c) {
    return rows.column(c)[row] >= static_cast<double>(schema.columns[c].levels.size());
  });
  return found;
}

std::vector<Index> fixed_factors(const Schema& schema) {
  std::vector<Index> all = schema.features();
  std::erase_if(all, [&](Index c) { return !schema.columns[c].has_levels() || schema.columns[c].is_grouping(); });
  return all;
}

/// One row for each level of the factors, or a sample of the levels if they are many.
Columns copies_over_levels(const Schema& schema, const Rows& rows, Index row, const std::vector<Index>& factors) {
  constexpr Index kMostCopies = 1024;
  Index count = 1;
  for (const Index c : factors) count = std::min(count * std::ssize(schema.columns[c].levels), kMostCopies);
  Columns copies = rows.picked(std::vector<Index>(count, row));
  for (Index stride = 1; const Index c : factors) {
    const Index levels = std::ssize(schema.columns[c].levels);
    if (stride * levels > count) stride = 1;
    for (Index k = 0; k < count; ++k)
      copies.dense[c][k] = static_cast<double>(levels > count ? k * levels / count : k / stride % levels);
    stride *= levels;
  }
  return copies;
}

class FormEvaluator final : public LatentEvaluator {
 public:
  FormEvaluator(std::function<LinearForm()> make_form, const Schema& schema, bool is_several,
                std::unique_ptr<LatentEvaluator> faster)
      : make_form_(std::move(make_form)), schema_(schema), is_several_(is_several), faster_(std::move(faster)) {
    if (!faster_) std::ignore = form();
  }

  [[nodiscard]] Index sum_count() const override { return 0; }
  [[nodiscard]] std::unique_ptr<Panel> make_panel() const override { return std::make_unique<FormPanel>(*this); }
  bool try_single(double /*resolution*/) override { return false; }
  void finish(ConstSpan /*totals*/, Evaluation& /*out*/) const override {}

 private:
  struct FormPanel final : Panel {
    explicit FormPanel(const FormEvaluator& of) : owner(of), faster(of.faster_ ? of.faster_->make_panel() : nullptr) {}

    void forward(const Rows& rows, Marginals& out) override {
      if (faster && !has_new_category(owner.schema_, rows)) return faster->forward(rows, out);
      const LinearForm& form = owner.form();
      const std::vector<Design> designs = form.designs(rows);
      const VectorMarginals found = form.marginals(designs);
      reset(out, owner.is_several_, rows.count(), form.functions);
      means_of(out, owner.is_several_) = found.means;
      covariances_of(out, owner.is_several_) = found.covariances;
      for (Index k = 0; k < form.functions; ++k) add_unweighted(out, owner.is_several_, k, designs[k], 0);
    }
    void backward(const RowSlopes& /*slopes*/, Sums /*sums*/) override {
      throw std::logic_error("a linear form has no dense gradient");
    }

    const FormEvaluator& owner;
    std::unique_ptr<Panel> faster;
  };

  [[nodiscard]] const LinearForm& form() const {
    const std::scoped_lock lock(making_);
    return form_ ? *form_ : form_.emplace(make_form_());
  }

  std::function<LinearForm()> make_form_;
  const Schema& schema_;
  bool is_several_;
  std::unique_ptr<LatentEvaluator> faster_;
  mutable std::mutex making_;
  mutable std::optional<LinearForm> form_;
};

}  // namespace

bool has_new_category(const Schema& schema, const Rows& rows) {
  return std::ranges::any_of(fixed_factors(schema), [&](Index c) {
    return std::any_of(
        rows.column(c), rows.column(c) + rows.count(),
        [levels = static_cast<double>(schema.columns[c].levels.size())](double code) { return code >= levels; });
  });
}

Design with_new_categories(const Schema& schema, const Rows& rows, const Vector& weights,
                           const std::function<Design(const Rows&)>& design) {
  Design plain = design(rows);
  if (!has_new_category(schema, rows)) return plain;
  const std::vector<Index> factors = fixed_factors(schema);
  Design out{plain.dense, {0}, {}, {}, plain.unseen, plain.conditional};
  const auto append = [&](const Design& from, Index row) {
    const auto own = from.weights_of(row);
    out.weights.insert(out.weights.end(), own.begin(), own.end());
    out.values.insert(out.values.end(), from.values_of(row), from.values_of(row) + own.size());
    out.starts.push_back(static_cast<std::int32_t>(out.weights.size()));
  };
  for (Index i = 0; i < rows.count(); ++i) {
    const std::vector<Index> unknown = new_categories(schema, factors, rows, i);
    if (unknown.empty()) {
      append(plain, i);
      continue;
    }
    const Columns copies = copies_over_levels(schema, rows, i, unknown);
    const Design each = design(Rows(copies));
    const Design mean = each.summed(Vector::Constant(copies.rows, 1 / static_cast<double>(copies.rows)));
    append(mean, 0);
    out.dense.row(i) = mean.dense;
    const Eigen::ArrayXd f = each.times_vector(weights);
    out.unseen(i, 0) = each.unseen.mean() + (f - f.mean()).square().mean();
    out.conditional(i, 0) = each.conditional.mean();
  }
  return out;
}

JointNormal new_category_effects(const Schema& schema, const Rows& rows, const Vector& variances) {
  const std::vector<Index> factors = fixed_factors(schema);
  std::map<std::vector<double>, Index> effects;
  std::vector<Index> picks(rows.count(), -1);
  for (Index i = 0; i < rows.count(); ++i) {
    if (!(variances[i] > 0)) continue;
    std::vector<double> codes;
    for (const Index c : new_categories(schema, factors, rows, i))
      codes.insert(codes.end(), {static_cast<double>(c), rows.column(c)[i]});
    if (codes.empty()) codes.push_back(static_cast<double>(i));
    picks[i] = effects.try_emplace(codes, std::ssize(effects)).first->second;
  }
  return JointNormal::independent(Vector::Ones(std::ssize(effects)))
      .at(picks)
      .scaled(variances.cwiseMax(0).cwiseSqrt());
}

std::unique_ptr<LatentEvaluator> form_evaluator(std::function<LinearForm()> make_form, const Schema& schema,
                                                bool is_several, std::unique_ptr<LatentEvaluator> faster) {
  if (faster && fixed_factors(schema).empty()) return faster;
  return std::make_unique<FormEvaluator>(std::move(make_form), schema, is_several, std::move(faster));
}

}  // namespace lgm
