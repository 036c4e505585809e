#include "model/gp/kmeans.hpp"

#include "core/linalg.hpp"
#include "core/simd.hpp"
#include "core/stop.hpp"

namespace lgm {
namespace {

constexpr int kLloydSteps = 8;

/// Each next centre is a point drawn with a chance proportional to its squared distance from the nearest so far.
std::vector<Index> seed_centres(const Matrix& points, Index count, const Random& random) {
  const Index rows = points.rows();
  std::vector<Index> chosen;
  Vector nearest = Vector::Ones(rows);
  Vector distance(rows);
  for (Index k = 0; k < count && nearest.sum() > 0; ++k) {
    heed_stop();
    double left = random.uniform(k) * nearest.sum();
    Index pick = 0;
    for (Index i = 0; i < rows && left > 0; ++i) {
      if (nearest[i] > 0) pick = i;
      left -= nearest[i];
    }
    chosen.push_back(pick);
    distance.setZero();
    for (Index d = 0; d < points.cols(); ++d) {
      simd::each(rows, [out = distance.data(), x = &points(0, d), at = points(pick, d)](Index i) {
        out[i] += square(x[i] - at);
      });
    }
    nearest = k == 0 ? distance : nearest.cwiseMin(distance);
  }
  return chosen;
}

void lloyd_step(const Matrix& points, Matrix& centres) {
  constexpr Index kPanel = 128;
  const Vector half_norms = centres.rowwise().squaredNorm() / 2;
  Matrix sums = Matrix::Zero(centres.rows(), centres.cols());
  Vector members = Vector::Zero(centres.rows());
  for (Index first = 0; first < points.rows(); first += kPanel) {
    heed_stop();
    const auto panel = points.middleRows(first, std::min(kPanel, points.rows() - first));
    const Matrix closeness = outer_product(centres, panel);
    for (Index i = 0; i < panel.rows(); ++i) {
      Index nearest = 0;
      (closeness.col(i) - half_norms).maxCoeff(&nearest);
      sums.row(nearest) += panel.row(i);
      members[nearest] += 1;
    }
  }
  for (Index k = 0; k < centres.rows(); ++k) {
    if (members[k] > 0) centres.row(k) = sums.row(k) / members[k];
  }
}

}  // namespace

Matrix kmeans(const Matrix& points, const Vector& spreads, Index count, const Random& random) {
  const Eigen::RowVectorXd origin = points.row(0);
  const Matrix scaled = (points.rowwise() - origin) * spreads.cwiseInverse().asDiagonal();
  const std::vector<Index> seeds = seed_centres(scaled, count, random);
  if (std::ssize(seeds) < count || count == points.rows()) return points(seeds, Eigen::indexing::all);
  Matrix centres = scaled(seeds, Eigen::indexing::all);
  for (int step = 0; step < kLloydSteps; ++step) lloyd_step(scaled, centres);
  return (centres * spreads.asDiagonal()).rowwise() + origin;
}

}  // namespace lgm
