#include "model/additive/moments.hpp"

namespace lgm {

Index FitMoments::band_width(const AdditivePredictor& predictor) {
  Index width = 1;
  for (const PlacedTerm& term : predictor.terms()) width = std::max(width, term->to_units().rows());
  return width;
}

FitMoments FitMoments::unknown(const AdditivePredictor& predictor) {
  FitMoments moments = of(predictor, Matrix::Constant(band_width(predictor), predictor.size(), kNaN),
                          Vector::Constant(predictor.size(), kNaN));
  const Index count = predictor.fixed().reported();
  moments.fixed_covariance.resize(count, 0);
  moments.fixed_sds.setConstant(count, kNaN);
  moments.fixed_dof.setConstant(count, kInfinity);
  return moments;
}

FitMoments FitMoments::of(const AdditivePredictor& predictor, const Matrix& band, const Vector& shrinkage) {
  FitMoments moments{.variances = band.row(0), .sds = Vector(predictor.size())};
  std::vector<double> dof;
  for (const PlacedTerm& term : predictor.terms()) {
    const Matrix map = term->to_units();
    const Index effects = map.rows();
    for (Index first = term.weights.first; first < term.weights.first + term.weights.size; first += effects) {
      for (Index j = 0; j < effects; ++j) {
        double variance = 0;
        for (Index a = 0; a < effects; ++a) {
          for (Index b = 0; b <= a; ++b) variance += (a == b ? 1 : 2) * map(j, a) * map(j, b) * band(a - b, first + a);
        }
        moments.sds[first + j] = std::sqrt(std::max(variance, 0.0));
      }
    }
    const Index each = term.weights.size / std::ssize(term->curve_labels());
    for (Index curve = 0; curve < std::ssize(term->curve_labels()); ++curve)
      dof.push_back(static_cast<double>(each) - shrinkage.segment(term.weights.first + curve * each, each).sum());
  }
  moments.curve_dof = as_vector(dof);
  return moments;
}

}  // namespace lgm
