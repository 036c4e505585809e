#include "model/terms/moments.hpp"
#include "core/linalg.hpp"

namespace lgm {

bool has_learned_noise(const Spec& spec) {
  return likelihood_of(spec).has("noise_variance") && !spec.data.is_censored();
}

double satterthwaite_dof(double variance, double spread) {
  constexpr double kMostDof = 1e9;
  return spread * kMostDof > square(variance) ? std::max(1.0, 2 * square(variance) / spread) : kInfinity;
}

double ThetaUncertainty::dof(const Spec& spec, double variance, double of_prior, const Vector& of_slopes) const {
  if (clustered) return static_cast<double>(clustered->clusters - 1);
  Vector change = Vector::Zero(theta_covariance.rows());
  if (change.size() == 0) return kInfinity;
  if (has_learned_noise(spec)) change[0] = variance - of_prior;
  change.tail(of_slopes.size()) = -of_slopes;
  return satterthwaite_dof(variance, change.dot(covariance_given_nodes.value_or(theta_covariance) * change));
}

/// The mean is linear in a prior's entry only over about one unit, so a larger standard error counts as 1.
Matrix ThetaUncertainty::theta_root(Index parameters) const {
  const Index count = responding;
  Vector shares = theta_covariance.diagonal().head(count).cwiseMax(1).cwiseSqrt().cwiseInverse();
  shares.head(parameters).setOnes();
  const Spectrum spectrum =
      symmetric_spectrum(shares.asDiagonal() * theta_covariance.topLeftCorner(count, count) * shares.asDiagonal());
  return spectrum.with_values(spectrum.values.cwiseMax(0).cwiseSqrt());
}

void ThetaUncertainty::set_spread(const Matrix& response, const Matrix& tails, Index parameters) {
  responding = response.rows();
  spread = responding > 0 ? product(theta_root(parameters), response) : Matrix();
  if (tails.size() == 0) return;
  spread.conservativeResize(responding + tails.rows(), tails.cols());
  spread.bottomRows(tails.rows()) = tails;
}

Vector FitMoments::sds_of(const PlacedTerm& term) const {
  if (sds.size() > 0) return sds.segment(term.weights.first, term.weights.size);
  return (square(term.to_units(0, 0)) * variances.segment(term.weights.first, term.weights.size))
      .unaryExpr([](double variance) { return std::sqrt(std::max(variance, 0.0)); });
}

void FitMoments::set_fixed_covariance(const LinearPredictor& predictor, const Matrix& of_weights) {
  const std::vector<Index> reported = predictor.reported();
  fixed_covariance = predictor.coefficients(predictor.coefficients(of_weights).transpose())(reported, reported);
  fixed_sds = fixed_covariance.diagonal().cwiseMax(0).cwiseSqrt();
}

Index FitMoments::band_width(const LinearPredictor& predictor) {
  Index width = 1;
  for (const PlacedTerm& term : predictor.terms()) width = std::max(width, term.to_units.rows());
  return width;
}

FitMoments FitMoments::unknown(const LinearPredictor& predictor) {
  return of(predictor, Matrix::Constant(band_width(predictor), predictor.size(), kNaN),
            Vector::Constant(predictor.size(), kNaN));
}

FitMoments FitMoments::of(const LinearPredictor& predictor, const Matrix& band, const Vector& shrinkage) {
  FitMoments moments{{}, band.row(0), Vector(band.rows() > 1 ? predictor.size() : 0)};
  std::vector<double> dof;
  for (const PlacedTerm& term : predictor.terms()) {
    const Matrix& map = term.to_units;
    const Index effects = map.rows();
    for (Index first = term.weights.first; band.rows() > 1 && first < term.weights.end(); first += effects) {
      for (Index j = 0; j < effects; ++j) {
        double variance = 0;
        for (Index a = 0; a < effects; ++a) {
          for (Index b = 0; b <= a; ++b) variance += (a == b ? 1 : 2) * map(j, a) * map(j, b) * band(a - b, first + a);
        }
        moments.sds[first + j] = std::sqrt(std::max(variance, 0.0));
      }
    }
    const Index each = term.weights.size / std::ssize(term.curves);
    for (Index curve = 0; curve < std::ssize(term.curves); ++curve)
      dof.push_back(static_cast<double>(each) - shrinkage.segment(term.weights.first + curve * each, each).sum());
  }
  moments.curve_dof = as_vector(dof);
  Vector sds(predictor.fixed_size());
  for (const PlacedTerm& term : predictor.fixed_terms()) {
    sds.segment(term.weights.first, term.weights.size) = moments.sds_of(term);
    for (Index j = 0; j < term.weights.size; ++j) sds[term.weights.first + j] /= term.fixed->scale_of(j);
  }
  moments.fixed_sds = sds(predictor.reported());
  moments.fixed_covariance.resize(moments.fixed_sds.size(), 0);
  moments.fixed_dof.setConstant(moments.fixed_sds.size(), kInfinity);
  return moments;
}

}  // namespace lgm
