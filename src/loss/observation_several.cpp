// The members of Observation for rows that have several latent functions.
#include "loss/observation.hpp"
#include "loss/softmax.hpp"

namespace lgm {

void Observation::softmax(const double* classes, const VectorMarginals& latent, bool is_bayes,
                          VectorSlopes& out) const {
  if (!has_blocks_) return correlated_softmax(classes, latent, points_, is_bayes, out);
  independent_softmax(classes, {latent.means.rowwise() + parameters_.transpose(), latent.covariances}, is_bayes, out);
}

Matrix Observation::class_probabilities(const VectorMarginals& latent) const {
  const Vector none = Vector::Constant(latent.means.rows(), -1);
  VectorSlopes found;
  softmax(none.data(), latent, false, found);
  if (has_blocks_) return found.slopes.array().colwise() / found.slopes.rowwise().sum().array();
  Matrix all(none.size(), 1 + latent.functions());
  all << (1 - found.slopes.rowwise().sum().array()).max(0), found.slopes;
  return all;
}

double Observation::function_in_units(Index function, double value) const {
  const ParameterFunction& of = functions_[function - 1];
  return value + parameters_[of.parameter] / of.multiple +
         (declared_[of.parameter].name == "noise_variance" ? std::log(warp_.latent(0, 1).sd) : 0);
}

Index Observation::load(const Rows& rows, const VectorMarginals& latent, Index first, Responses& responses,
                        FunctionLanes& mean, PairLanes& covariance) const {
  const Index count = load(rows, first, responses);
  responses.parameters = std::ssize(declared_);
  for (Index k = 0; k < latent.functions(); ++k) {
    mean[k].load(&latent.means(first, k), count);
    each_lane([&, k, by = amplitude(k)](Index i) { mean[k][i] *= by; });
    for (Index l = 0; l <= k; ++l) {
      covariance[k][l].fill(0);
      if (latent.has(k, l)) covariance[k][l].load(&latent.covariances(first, latent.place(k, l)), count);
      each_lane([&, k, l, by = amplitude(k) * amplitude(l)](Index i) { covariance[k][l][i] *= by; });
    }
  }
  for (Index i = 0; offset_ && i < kLanes; ++i) mean[0][i] += offset(rows, first + std::min(i, count - 1));
  return count;
}

void Observation::nested_losses(const Rows& rows, const VectorMarginals& latent, bool is_bayes,
                                RowSlopes& slopes) const {
  VectorSlopes& out = slopes.several;
  out.resize(latent, is_bayes);
  const Index functions = latent.functions();
  Responses responses;
  responses.is_coarse = slopes.is_for_nodes;
  FunctionLanes mean;
  PairLanes covariance;
  for (Index first = 0; first < rows.count(); first += kLanes) {
    const Index count = load(rows, latent, first, responses, mean, covariance);
    const NestedTerms found = NestedRule(*likelihood_, functions_, responses, mean, covariance).loss(is_bayes);
    for (Index i = 0; i < count; ++i) {
      const Index row = first + i;
      const auto hessian = [&](Index k, Index l) {
        return found.lambda[k][l][i] + found.slope[k][i] * found.slope[l][i];
      };
      out.values[row] = found.terms.value[i];
      for (Index p = 0; p < responses.parameters; ++p)
        slopes.gradient_of(row)[p] += weight(rows, row) * found.terms.d_parameter[p][i];
      for (Index k = 0; k < functions; ++k) {
        out.slopes(row, k) = amplitude(k) * found.slope[k][i];
        if (has_blocks_ && k > 0) {
          slopes.d_parameters[parameters_.size() - functions + k] +=
              weight(rows, row) * (found.slope[k][i] * mean[k][i] + found.lambda[k][k][i] * covariance[k][k][i]);
        }
        for (Index l = 0; l <= k; ++l) {
          if (!latent.has(k, l)) continue;
          const double unit = amplitude(k) * amplitude(l);
          out.lambdas(row, latent.place(k, l)) = unit * found.lambda[k][l][i];
          if (!is_bayes) continue;
          // Correlations within 1 / (functions - 1) leave the matrix positive semidefinite.
          const double most = std::sqrt(std::max(hessian(k, k), 0.0) * std::max(hessian(l, l), 0.0)) /
                              static_cast<double>(k == l ? 1 : functions - 1);
          out.curvatures(row, latent.place(k, l)) = unit * std::min(std::max(hessian(k, l), -most), most);
        }
      }
    }
  }
}

void Observation::several_losses(const Rows& rows, const VectorMarginals& latent, const Loss& loss,
                                 RowSlopes& out) const {
  const bool is_bayes = loss.objective == Objective::direct;
  VectorSlopes& found = out.several;
  likelihood_ ? nested_losses(rows, latent, is_bayes, out) : softmax(rows.column(target_), latent, is_bayes, found);
  for (Index i = 0; i < rows.count(); ++i)
    (out.is_for_nodes ? out.by_row(0, i) : out.loss) +=
        weight(rows, i) * (loss.is_tempered ? tempered(found.values[i]) : found.values[i]);
  if (weight_) {
    const Eigen::Map<const Eigen::ArrayXd> weights(rows.column(*weight_), rows.count());
    for (Matrix* each : {&found.slopes, &found.lambdas, &found.curvatures}) each->array().colwise() *= weights;
  }
  if (!likelihood_ && has_blocks_) out.d_parameters = found.slopes.colwise().sum();
  out.slope = found.slopes.col(0);
  add_warp_terms(rows, true, out);
}

}  // namespace lgm
