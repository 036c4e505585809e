// On any ranks: a factor that they and their threads share has the bits of one rank's, and its solves are right. For
// each matrix it prints the largest share of the factor that a rank holds.
#include <iostream>

#include "cluster/cluster.hpp"
#include "cluster/mpi/mpi_session.hpp"
#include "core/blas_session.hpp"
#include "core/random.hpp"
#include "core/threads.hpp"
#include "posterior/sparse_cholesky.hpp"

namespace lgm {
namespace {

struct Case {
  std::string name;
  Index order;
  std::vector<std::uint64_t> keys = {};
  Matrix points = {};
  KroneckerBlocks products = {};

  void join(Index i, Index j) { keys.push_back(SparsePattern::key(std::max(i, j), std::min(i, j))); }
};

/// Weight 0 meets all the others, as an intercept does.
Case mesh(const std::string& name, Index side, bool has_points) {
  Case out{name, 1 + side * side};
  Matrix points = Matrix::Constant(2, out.order, kNaN);
  for (Index node = 0; node < side * side; ++node) {
    const auto [i, j] = std::div(node, side);
    points.col(1 + node) << static_cast<double>(i), static_cast<double>(j);
    out.join(0, 1 + node);
    for (Index k = 0; k < 15; ++k) {
      const auto [down, across] = std::pair(i + k / 5, j + k % 5 - 2);
      if (down < side && across >= 0 && across < side) out.join(1 + node, 1 + down * side + across);
    }
  }
  if (has_points) out.points = points;
  return out;
}

Case chains(Index count, Index length) {
  Case out{"chains", 3 + count * length};
  for (Index j = 3; j < out.order; ++j) {
    for (Index fixed = 0; fixed < 3; ++fixed) out.join(fixed, j);
    if ((j - 3) % length > 0) out.join(j - 1, j);
  }
  return out;
}

Case crossed(Index order) {
  Case out{"crossed", order};
  const Random random(0, Purpose::probes);
  for (Index k = 0; k < 20 * order; ++k) out.join(k % order, static_cast<Index>(random.bits(k) % order));
  return out;
}

Case moving_field(Index times, Index sites) {
  Case out{"product", 1 + times * sites};
  for (Index j = 1; j < out.order; ++j) out.join(0, j);
  std::vector<std::uint64_t> links;
  for (Index t = 0; t < times; ++t)
    links.insert(links.end(), {SparsePattern::key(t, t), SparsePattern::key(t, std::max<Index>(t - 1, 0))});
  KroneckerBlock block{1, SparsePattern::from_keys(times, links), {}, Matrix::Constant(sites, sites, 0.3)};
  block.fast.diagonal().setOnes();
  block.slow_values.resize(block.slow.size());
  block.slow.each([&](Index row, Index column, Index at) { block.slow_values[at] = row == column ? 2 : -0.7; });
  out.products = {block};
  return out;
}

void check(Case each, Cluster& cluster) {
  for (Index j = 0; j < each.order; ++j) each.join(j, j);
  const SparsePattern pattern = SparsePattern::from_keys(each.order, each.keys);
  Vector values = Vector::Zero(pattern.size());
  pattern.each([&](Index row, Index column, Index at) {
    values[at] += row == column ? 0.1 : std::sin(at);
    for (const Index j : {row, column}) values[pattern.starts[j + 1] - 1] += row == column ? 0 : std::abs(std::sin(at));
  });
  const Matrix vectors = Matrix::NullaryExpr(3, each.order, [](Index k, Index j) { return std::cos(j * (k + 1)); });
  const auto require = [&](bool holds, const std::string& what) {
    cluster.together([&] {
      if (!holds) throw std::runtime_error(each.name + ": " + what);
    });
  };

  SparseCholesky alone(pattern, each.products, nullptr, each.points);
  require(alone.factorize(values, each.products), "no factor");
  const Matrix solved = alone.solve(vectors);
  const SelectedInverse inverse = alone.selected_inverse(each.products);
  double trace = 0;  // tr(PV) is the order.
  pattern.each(
      [&](Index row, Index column, Index at) { trace += (row == column ? 1 : 2) * values[at] * inverse.values[at]; });
  for (std::size_t k = 0; k < each.products.size(); ++k)
    trace += inverse.of_products[k].with_slow.cwiseProduct(each.products[k].fast).sum();
  require(std::abs(trace / static_cast<double>(each.order) - 1) < 1e-10, "a wrong inverse");
  require(!each.products.empty() || (pattern.multiply(values, solved) - vectors).norm() < 1e-8, "a wrong solve");

  const SharedThreads threads(1 + cluster.rank() % 3);
  SparseCholesky shared(pattern, each.products, &cluster, each.points);
  Vector indefinite = values;
  indefinite[pattern.size() - 1] = -1e6;
  require(!shared.factorize(indefinite, each.products), "a factor of an indefinite matrix");
  require(shared.factorize(values, each.products), "no shared factor");
  require(shared.factor().log_determinant() == alone.factor().log_determinant(), "another determinant");
  require(shared.solve(vectors) == solved, "another solution");
  const SelectedInverse other = shared.selected_inverse(each.products);
  require(other.values == inverse.values, "another inverse");
  for (std::size_t k = 0; k < each.products.size(); ++k)
    require(other.of_products[k].with_slow == inverse.of_products[k].with_slow &&
                other.of_products[k].with_fast == inverse.of_products[k].with_fast,
            "other contractions");

  std::array share{static_cast<double>(shared.factor().value_count()) /
                   static_cast<double>(alone.factor().value_count())};
  cluster.maximum(share);
  if (cluster.is_root()) std::cout << each.name << ' ' << share[0] << '\n';
}

}  // namespace
}  // namespace lgm

int main() try {
  const lgm::MpiSession session;
  const lgm::BlasSession blas;
  lgm::Stop stop;
  lgm::Cluster cluster(stop, lgm::MpiSession::world());
  for (const lgm::Case& each : {lgm::mesh("mesh", 130, true), lgm::mesh("graph", 100, false), lgm::chains(200, 150),
                                lgm::crossed(2200), lgm::moving_field(40, 150)})
    lgm::check(each, cluster);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
