#include "posterior/joint_normal.hpp"

#include <memory>
#include <set>

#include "cluster/memory.hpp"
#include "core/linalg.hpp"
#include "core/random.hpp"
#include "core/stop.hpp"
#include "posterior/kronecker_block.hpp"

namespace lgm {
namespace {

using PairCovariance = std::function<double(Index, Index)>;

Matrix tabulated(Index size, const PairCovariance& covariance) {
  Matrix out(size, size);
  for (Index j = 0; j < size; ++j) {
    for (Index i = j; i < size; ++i) out(i, j) = out(j, i) = covariance(i, j);
  }
  return out;
}

/// The factor of a covariance that rounding may have left indefinite.
Matrix jittered_factor(Matrix covariance) {
  const Vector variances = covariance.diagonal();
  for (int digits = 13; digits > 0; digits -= 2) {
    covariance.diagonal() = variances.array() + std::pow(0.1, digits) * (variances.array() + variances.mean()) + 1e-300;
    if (std::optional<Matrix> lower = cholesky(covariance)) return std::move(*lower);
  }
  throw std::runtime_error("the covariance of these rows is not positive definite.");
}

/// The place along Morton's curve of a point in the unit square.
std::uint64_t morton_code(double u, double v) {
  constexpr int kBits = 30;
  const auto [x, y] =
      std::pair(static_cast<std::uint64_t>(std::ldexp(u, kBits)), static_cast<std::uint64_t>(std::ldexp(v, kBits)));
  std::uint64_t code = 0;
  for (int bit = 0; bit < kBits; ++bit) code |= (x >> bit & 1) << 2 * bit | (y >> bit & 1) << (2 * bit + 1);
  return code;
}

/// One entry as a regression on earlier ones, plus `sd` times its own normal.
struct Conditional {
  Index entry;
  std::vector<Index> given;
  Vector multiples;
  double sd;
};

/// Near entries are those beside it on Morton's curve. Three shifted curves cover each other's jumps.
std::vector<Conditional> vecchia_conditionals(const Matrix& places, const PairCovariance& covariance) {
  constexpr int kOnEachSide = 7;
  const Index size = places.rows();
  Matrix unit = places.rowwise() - places.colwise().minCoeff();
  unit /= 2.001 * unit.maxCoeff() + 1e-300;
  std::array<std::set<std::pair<std::uint64_t, Index>>, 3> curves;
  std::vector<Conditional> all;
  for (Index turn = 0; turn < size; ++turn) {
    heed_stop();
    const Index entry = Random(0, Purpose::anchor_draws).permuted(turn, size);
    std::set<Index> near;
    for (double shift = 0; auto& curve : curves) {
      const auto own =
          curve.emplace(morton_code(unit(entry, 0) + shift, unit.cols() > 1 ? unit(entry, 1) + shift : 0), entry).first;
      auto before = own;
      auto after = own;
      for (int k = 0; k < kOnEachSide && before != curve.begin(); ++k) near.insert((--before)->second);
      for (int k = 0; k < kOnEachSide && ++after != curve.end(); ++k) near.insert(after->second);
      shift += 1.0 / 6;
    }
    std::vector<Index> given(near.begin(), near.end());
    const Index count = std::ssize(given);
    const auto member = [&](Index k) { return k < count ? given[k] : entry; };
    const Matrix lower =
        jittered_factor(tabulated(count + 1, [&](Index i, Index j) { return covariance(member(i), member(j)); }));
    Matrix multiples = lower.bottomLeftCorner(1, count);
    if (count > 0) divide_by_lower(lower.topLeftCorner(count, count), Op::plain, multiples);
    all.push_back({entry, std::move(given), multiples.transpose(), lower(count, count)});
  }
  return all;
}

}  // namespace

JointNormal JointNormal::zero(Index size) {
  return {size, 0, [size](const Matrix& z) -> Matrix { return Matrix::Zero(z.rows(), size); },
          [size]() -> Matrix { return Matrix::Zero(size, size); }};
}

JointNormal JointNormal::independent(const Vector& sds) {
  return {sds.size(), sds.size(), [sds](const Matrix& z) -> Matrix { return z * sds.asDiagonal(); },
          [sds]() -> Matrix { return sds.cwiseAbs2().asDiagonal(); }};
}

JointNormal JointNormal::of_covariance(Matrix places, PairCovariance covariance) {
  constexpr Index kMostExact = 1000;
  const Index size = places.rows();
  JointNormal out{size, size, {}, [=] { return tabulated(size, covariance); }};
  if (size <= kMostExact) {
    out.colored = [whole = out.covariance](const Matrix& z) { return outer_product(z, jittered_factor(whole())); };
    return out;
  }
  out.colored = [places = std::move(places), covariance = std::move(covariance),
                 known = std::make_shared<std::vector<Conditional>>()](Matrix z) {
    if (known->empty()) *known = vecchia_conditionals(places, covariance);
    for (const Conditional& each : *known) {
      z.col(each.entry) *= each.sd;
      for (Index k = 0; k < each.multiples.size(); ++k) z.col(each.entry) += each.multiples[k] * z.col(each.given[k]);
    }
    return z;
  };
  return out;
}

JointNormal JointNormal::of_pieces(Index size, std::vector<Piece> pieces) {
  std::erase_if(pieces, [](const Piece& piece) { return piece.second.normals == 0; });
  const auto all = std::make_shared<const std::vector<Piece>>(std::move(pieces));
  JointNormal out{size};
  for (const Piece& piece : *all) out.normals += piece.second.normals;
  out.colored = [=](const Matrix& z) {
    Matrix draws = Matrix::Zero(z.rows(), size);
    for (Index first = 0; const Piece& piece : *all) {
      draws(Eigen::indexing::all, piece.first) += piece.second.colored(z.middleCols(first, piece.second.normals));
      first += piece.second.normals;
    }
    return draws;
  };
  out.covariance = [=] {
    Matrix whole = Matrix::Zero(size, size);
    for (const Piece& piece : *all) whole(piece.first, piece.first) += piece.second.covariance();
    return whole;
  };
  return out;
}

JointNormal JointNormal::at(std::vector<Index> picks) const {
  const Index count = std::ssize(picks);
  if (normals == 0) return zero(count);
  const auto pick = [picks = std::move(picks), count](const Matrix& columns) {
    Matrix out = Matrix::Zero(columns.rows(), count);
    for (Index j = 0; j < count; ++j) {
      if (picks[j] >= 0) out.col(j) = columns.col(picks[j]);
    }
    return out;
  };
  return {count, normals, [pick, color = colored](const Matrix& z) { return pick(color(z)); },
          [pick, whole = covariance] { return pick(pick(whole()).transpose()); }};
}

JointNormal JointNormal::scaled(const Vector& multiples) const {
  return {size, normals,
          [multiples, color = colored](const Matrix& z) -> Matrix { return color(z) * multiples.asDiagonal(); },
          [multiples, whole = covariance]() -> Matrix {
            return multiples.asDiagonal() * whole() * multiples.asDiagonal();
          }};
}

JointNormal operator+(const JointNormal& a, const JointNormal& b) {
  if (a.normals == 0 || b.normals == 0) return a.normals == 0 ? b : a;
  return {
      a.size, a.normals + b.normals,
      [=](const Matrix& z) -> Matrix { return a.colored(z.leftCols(a.normals)) + b.colored(z.rightCols(b.normals)); },
      [=]() -> Matrix { return a.covariance() + b.covariance(); }};
}

JointNormal separable(const JointNormal& a, const std::vector<Index>& of_a, const JointNormal& b,
                      const std::vector<Index>& of_b) {
  const Index size = std::ssize(of_a);
  if (a.normals == 0 || b.normals == 0) return JointNormal::zero(size);
  const auto colored = [=](const Matrix& z) {
    memory_budget().require(
        32.0 * static_cast<double>(z.rows() * a.size) * static_cast<double>(std::max(b.size, b.normals)),
        "drawing a product at all these times and places", "Ask for fewer of them at once.");
    const Matrix grid = times_kronecker(z, a.normals, a.colored, b.colored);
    return Matrix(
        Matrix::NullaryExpr(z.rows(), size, [&](Index k, Index i) { return grid(k, of_a[i] * b.size + of_b[i]); }));
  };
  return {size, a.normals * b.normals, colored,
          [=]() -> Matrix { return a.covariance()(of_a, of_a).cwiseProduct(b.covariance()(of_b, of_b)); }};
}

}  // namespace lgm
