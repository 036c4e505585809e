#include "posterior/ordering.hpp"

#include <cholmod.h>

#include <numeric>
#include <stdexcept>

#include "core/child_process.hpp"
#include "core/stop.hpp"
#include "posterior/dissection.hpp"

namespace lgm {
namespace {

struct Cholmod {
  Cholmod() {
    cholmod_l_start(&common);
    common.print = 0;
    common.supernodal = CHOLMOD_SUPERNODAL;
  }
  Cholmod(const Cholmod&) = delete;
  Cholmod& operator=(const Cholmod&) = delete;
  ~Cholmod() {
    cholmod_l_free_factor(&factor, &common);
    cholmod_l_finish(&common);
  }

  void check() const {
    if (common.status == CHOLMOD_OUT_OF_MEMORY) throw std::bad_alloc();
    if (common.status < 0) throw std::runtime_error("CHOLMOD failed with status " + std::to_string(common.status));
  }

  /// The rows of a lower triangle are the columns of an upper one, which is what CHOLMOD reads.
  static cholmod_sparse view(SparsePattern& pattern) {
    cholmod_sparse matrix{};
    matrix.nrow = matrix.ncol = pattern.order();
    matrix.nzmax = pattern.size();
    matrix.p = pattern.starts.data();
    matrix.i = pattern.columns.data();
    matrix.stype = matrix.sorted = matrix.packed = 1;
    matrix.itype = CHOLMOD_LONG;
    matrix.xtype = CHOLMOD_PATTERN;
    matrix.dtype = CHOLMOD_DOUBLE;
    return matrix;
  }

  /// `order` is for the method CHOLMOD_GIVEN.
  void analyze(cholmod_sparse& matrix, int method, Index* order = nullptr) {
    cholmod_l_free_factor(&factor, &common);
    common.nmethods = 1;
    common.method[0].ordering = method;
    factor = cholmod_l_analyze_p(&matrix, order, nullptr, 0, &common);
    check();
  }

  /// CHOLMOD's own rule for when nested dissection is worth trying after minimum degree.
  [[nodiscard]] bool fills_heavily() const { return common.fl >= 500 * common.lnz && common.lnz >= 5 * common.anz; }

  cholmod_common common{};
  cholmod_factor* factor = nullptr;
};

/// Unless it `pads`, no supernode holds an entry that is known to be zero. An empty `given` order is searched for.
FactorShape shape_by_cholmod(SparsePattern pattern, bool pads, std::vector<Index> given = {}) {
  constexpr Index kMostEntriesOrderedAtOnce = 1'000'000;
  if (pattern.order() == 0) return {};
  Cholmod cholmod;
  for (int k = 0; !pads && k < 3; ++k) cholmod.common.zrelax[k] = static_cast<double>(cholmod.common.nrelax[k] = 0);
  cholmod_sparse matrix = Cholmod::view(pattern);
  const bool is_full = pattern.size() == triangle_size(pattern.order());
  if (given.empty() && (is_full || pattern.size() <= kMostEntriesOrderedAtOnce))
    cholmod.analyze(matrix, is_full ? CHOLMOD_NATURAL : CHOLMOD_AMD);
  if (given.empty() && (cholmod.factor == nullptr || (!is_full && cholmod.fills_heavily()))) {
    // CHOLMOD's search may call METIS, which takes SIGTERM for itself and cannot be stopped.
    given = indices_from_child(pattern.order(), [&](std::span<Index> out) {
      Cholmod search;
      search.common.supernodal = CHOLMOD_SIMPLICIAL;
      search.factor = cholmod_l_analyze(&matrix, &search.common);
      search.check();
      std::copy_n(static_cast<const Index*>(search.factor->Perm), out.size(), out.begin());
    });
  }
  if (!given.empty()) cholmod.analyze(matrix, CHOLMOD_GIVEN, given.data());
  heed_stop();
  const cholmod_factor& found = *cholmod.factor;
  const auto indices = [](const void* data, std::size_t size) {
    return std::vector(static_cast<const Index*>(data), static_cast<const Index*>(data) + size);
  };
  return {indices(found.Perm, found.n), indices(found.super, found.nsuper + 1), indices(found.pi, found.nsuper + 1),
          indices(found.s, found.ssize)};
}

/// Every rank of a front factorises its diagonal block, so a wide one becomes a chain of narrower ones.
FactorShape with_narrow_fronts(FactorShape shape) {
  constexpr Index kWidest = 640;
  FactorShape out{std::move(shape.order)};
  for (std::size_t node = 1; node < shape.first_columns.size(); ++node) {
    const Index first = shape.first_columns[node - 1];
    const Index width = shape.first_columns[node] - first;
    for (Index k = 0, parts = (width - 1) / kWidest + 1; k < parts; ++k) {
      out.rows.insert(out.rows.end(), shape.rows.begin() + shape.row_starts[node - 1] + k * width / parts,
                      shape.rows.begin() + shape.row_starts[node]);
      out.first_columns.push_back(first + (k + 1) * width / parts);
      out.row_starts.push_back(std::ssize(out.rows));
    }
  }
  return out;
}

/// The shape in which index k of `merged` stands for those from starts[k] to starts[k + 1].
FactorShape expanded_shape(const FactorShape& merged, const std::vector<Index>& starts) {
  FactorShape out;
  std::vector<Index> columns{0};
  for (const Index k : merged.order) {
    for (Index j = starts[k]; j < starts[k + 1]; ++j) out.order.push_back(j);
    columns.push_back(std::ssize(out.order));
  }
  for (std::size_t node = 1; node < merged.first_columns.size(); ++node) {
    for (Index at = merged.row_starts[node - 1]; at < merged.row_starts[node]; ++at) {
      for (Index row = columns[merged.rows[at]]; row < columns[merged.rows[at] + 1]; ++row) out.rows.push_back(row);
    }
    out.first_columns.push_back(columns[merged.first_columns[node]]);
    out.row_starts.push_back(std::ssize(out.rows));
  }
  return out;
}

double flops_of(const FactorShape& shape) {
  double sum = 0;
  for (std::size_t node = 1; node < shape.first_columns.size(); ++node) {
    const Index height = shape.row_starts[node] - shape.row_starts[node - 1];
    for (Index j = 0; j < shape.first_columns[node] - shape.first_columns[node - 1]; ++j)
      sum += square(static_cast<double>(height - j));
  }
  return sum;
}

/// A run of slices from both its ends to its middle, and then all else. For a chain that costs no more than going one
/// way, and two ranks can share it.
std::vector<Index> from_both_ends(Index order, Index first, Index slices) {
  std::vector<Index> all(order);
  std::iota(all.begin(), all.end(), 0);
  std::rotate(all.begin(), all.begin() + first, all.begin() + first + slices);
  std::reverse(all.begin() + slices / 2, all.begin() + slices);
  return all;
}

/// Whether all but the first few weights lie in small blocks that meet only those, as the levels of a large grouping
/// do. Then no search can gain much on eliminating from the last weight to the first.
bool is_arrowhead(const SparsePattern& pattern) {
  constexpr Index kLargestBlock = 20;
  constexpr double kFlopsToOrderEntry = 1000;
  const auto shared = static_cast<Index>(std::cbrt(3 * kFlopsToOrderEntry * static_cast<double>(pattern.size())));
  if (pattern.order() < 10 * shared) return false;
  Index first_in_block = pattern.order();
  for (Index row = pattern.order() - 1, last_in_block = row; row >= shared; --row) {
    if (row < first_in_block) last_in_block = row;
    const auto end = pattern.columns.begin() + pattern.starts[row + 1];
    first_in_block =
        std::min(first_in_block, *std::lower_bound(pattern.columns.begin() + pattern.starts[row], end, shared));
    if (last_in_block - first_in_block >= kLargestBlock) return false;
  }
  return true;
}

}  // namespace

FactorShape find_factor_shape(const SparsePattern& pattern, const KroneckerBlocks& products, const Matrix& points) {
  // The weights that lie nowhere may join every front, so they must be far fewer than those of a cut.
  const auto nowhere = static_cast<double>(points.array().isNaN().count()) / 2;
  if (products.empty() && points.size() > 0 && nowhere < std::sqrt(pattern.order()) / 2)
    return with_narrow_fronts(shape_by_cholmod(pattern, true, dissection_order(pattern, points)));
  if (products.empty()) {
    std::vector<Index> order(pattern.order() > 0 && is_arrowhead(pattern) ? pattern.order() : 0);
    std::iota(order.rbegin(), order.rend(), 0);
    return with_narrow_fronts(shape_by_cholmod(pattern, true, std::move(order)));
  }
  // A slice is a clique, so it is ordered as one index.
  std::vector<Index> merged(pattern.order(), 1);
  for (const KroneckerBlock& block : products) {
    for (Index j = 0; j < block.size(); ++j) merged[block.first + j] = j % block.fast.rows() == 0 ? 1 : 0;
  }
  std::vector<Index> starts;
  for (Index j = 0; j < pattern.order(); ++j) {
    if (merged[j] == 1) starts.push_back(j);
    merged[j] = std::ssize(starts) - 1;
  }
  starts.push_back(pattern.order());
  std::vector<std::uint64_t> keys;
  pattern.each(
      [&](Index row, Index column, Index /*at*/) { keys.push_back(SparsePattern::key(merged[row], merged[column])); });
  for (const KroneckerBlock& block : products) {
    block.slow.each([&, first = merged[block.first]](Index row, Index column, Index /*at*/) {
      keys.push_back(SparsePattern::key(first + row, first + column));
    });
  }
  const SparsePattern of_slices = SparsePattern::from_keys(std::ssize(starts) - 1, std::move(keys));
  const KroneckerBlock& last = products.back();
  FactorShape searched = expanded_shape(shape_by_cholmod(of_slices, false), starts);
  FactorShape in_halves = expanded_shape(
      shape_by_cholmod(of_slices, false, from_both_ends(of_slices.order(), merged[last.first], last.slow.order())),
      starts);
  return flops_of(in_halves) < 1.1 * flops_of(searched) ? std::move(in_halves) : std::move(searched);
}

}  // namespace lgm
