#pragma once

#include "model/latent.hpp"
#include "model/linear_form.hpp"

namespace lgm {

/// Whether any of the rows has a category of a fixed factor that training never saw.
bool has_new_category(const Schema& schema, const Rows& rows);
/// What `design` gives for the rows, except that a new category has the mean of the training ones' rows of A. Their
/// variance under these mean weights is added to what no weight carries.
Design with_new_categories(const Schema& schema, const Rows& rows, const Vector& weights,
                           const std::function<Design(const Rows&)>& design);

/// The variances that new categories and new sparse features add, as effects that the rows of one new category share.
JointNormal new_category_effects(const Schema& schema, const Rows& rows, const Vector& variances);

/// Evaluates a LinearForm, for passes without a gradient. `faster` may give the same results for rows without a new
/// category, and then the form is made only when it is needed.
std::unique_ptr<LatentEvaluator> form_evaluator(std::function<LinearForm()> make_form, const Schema& schema,
                                                bool is_several, std::unique_ptr<LatentEvaluator> faster);

}  // namespace lgm
