// The algebra of one level's own block D of the precision. A group's is dense, and is kept as its inverse. A chain's is
// a band, and is kept as its LDL'. Both have a row of `band` numbers for each weight.
#pragma once

#include <cmath>

#include "core/simd.hpp"
#include "posterior/sparse_symmetric.hpp"

namespace lgm {

/// `Size` is a constant if it is small, so that the loops over it unroll.
template <class Size>
struct GroupBlock {
  static constexpr bool kIsChain = false;
  Size size;

  [[nodiscard]] Size band() const { return size; }
  /// How many of the level's weights a row has.
  [[nodiscard]] Size in_row() const { return size; }
  [[nodiscard]] Index first_column(Index /*i*/) const { return 0; }
  /// The place of the entry (i, j), for j <= i.
  [[nodiscard]] Index at(Index i, Index j) const { return i * size + j; }

  /// Gauss and Jordan's sweeps, in place. Returns log det D, which is not finite unless D is positive definite.
  double factorize(double* d) const {
    for (Index i = 0; i < size; ++i) {
      for (Index j = 0; j < i; ++j) d[j * size + i] = d[i * size + j];
    }
    double log_determinant = 0;
    for (Index k = 0; k < size; ++k) {
      const double pivot = d[k * size + k];
      log_determinant += std::log(pivot);
      d[k * size + k] = 1;
      for (Index j = 0; j < size; ++j) d[k * size + j] /= pivot;
      for (Index i = 0; i < size; ++i) {
        if (i == k) continue;
        const double factor = std::exchange(d[i * size + k], 0);
        for (Index j = 0; j < size; ++j) d[i * size + j] -= factor * d[k * size + j];
      }
    }
    return log_determinant;
  }

  /// out = multiple D^-1 x for `count` vectors, whose entry i of vector k is at k * apart + i * step in both.
  void solve(const double* factor, double multiple, const double* x, double* out, Index count, Index apart,
             Index step) const {
    for (Index k = 0; k < count; ++k) {
      for (Index i = 0; i < size; ++i) {
        double sum = 0;
        for (Index j = 0; j < size; ++j) sum += factor[i * size + j] * x[k * apart + j * step];
        out[k * apart + i * step] = multiple * sum;
      }
    }
  }

  void invert(const double* factor, double* out) const { std::copy_n(factor, size * size, out); }
};

struct ChainBlock {
  static constexpr bool kIsChain = true;
  Index size;
  Index width;

  [[nodiscard]] Index band() const { return width; }
  [[nodiscard]] static std::integral_constant<Index, 1> in_row() { return {}; }
  [[nodiscard]] Index first_column(Index i) const { return std::max<Index>(i - width + 1, 0); }
  [[nodiscard]] Index at(Index i, Index j) const { return i * width + i - j; }

  /// The diagonal gets the reciprocals of the pivots.
  double factorize(double* d) const {
    double log_determinant = 0;
    for (Index i = 0; i < size; ++i) {
      double pivot = d[at(i, i)];
      for (Index j = first_column(i); j < i; ++j) {
        for (Index k = first_column(i); k < j; ++k) d[at(i, j)] -= d[at(i, k)] * d[at(j, k)];
      }
      for (Index j = first_column(i); j < i; ++j) {
        const double entry = d[at(i, j)];
        pivot -= entry * (d[at(i, j)] = entry * d[at(j, j)]);
      }
      log_determinant += std::log(pivot);
      d[at(i, i)] = 1 / pivot;
    }
    return log_determinant;
  }

  void solve(const double* factor, double multiple, const double* x, double* out, Index count, Index apart,
             Index step) const {
    const auto subtract = [&](Index i, double entry, Index j) {
      for (Index k = 0; k < count; ++k) out[k * apart + i * step] -= entry * out[k * apart + j * step];
    };
    for (Index i = 0; i < size; ++i) {
      for (Index k = 0; k < count; ++k) out[k * apart + i * step] = multiple * x[k * apart + i * step];
      for (Index j = first_column(i); j < i; ++j) subtract(i, factor[at(i, j)], j);
    }
    for (Index i = size - 1; i >= 0; --i) {
      for (Index k = 0; k < count; ++k) out[k * apart + i * step] *= factor[at(i, i)];
      for (Index j = i + 1; j < std::min(i + width, size); ++j) subtract(i, factor[at(j, i)], j);
    }
  }

  /// The band of D^-1, by Takahashi's recursion.
  void invert(const double* factor, double* out) const {
    for (Index j = size - 1; j >= 0; --j) {
      const Index end = std::min(j + width, size);
      for (Index i = end - 1; i >= j; --i) {
        double sum = i == j ? factor[at(j, j)] : 0;
        for (Index k = j + 1; k < end; ++k) sum -= factor[at(k, j)] * out[at(std::max(i, k), std::min(i, k))];
        out[at(i, j)] = sum;
      }
    }
  }
};

/// Calls visit(i, j) for the entries of a block on and below its diagonal.
template <class Block, class Visit>
void each_in_block(const Block& block, Visit visit) {
  for (Index i = 0; i < block.size; ++i) {
    for (Index j = block.first_column(i); j <= i; ++j) visit(i, j);
  }
}

/// out += multiple D x, for a block that is not factorised and vectors whose entries are `step` and `out_step` apart.
template <class Block>
void add_block_product(const Block& block, const double* d, double multiple, const double* x, Index step, double* out,
                       Index out_step) {
  each_in_block(block, [&](Index i, Index j) {
    const double entry = multiple * d[block.at(i, j)];
    out[i * out_step] += entry * x[j * step];
    if (j != i) out[j * out_step] += entry * x[i * step];
  });
}

/// Calls work(first, count) for runs of the vectors, whose count is a constant.
template <class Work>
void each_pack(Index vectors, Work work) {
  Index first = 0;
  for (; first + 8 <= vectors; first += 8) work(first, std::integral_constant<Index, 8>());
  if (first + 4 <= vectors) work(std::exchange(first, first + 4), std::integral_constant<Index, 4>());
  if (first + 2 <= vectors) work(std::exchange(first, first + 2), std::integral_constant<Index, 2>());
  if (first < vectors) work(first, std::integral_constant<Index, 1>());
}

// A level's block W against the shared weights has `size` values for each of its neighbours. In the next two functions,
// each weight has `count` values side by side.

/// out = W x
template <class Size>
void from_neighbours(std::span<const std::int32_t> neighbours, const double* w, Size size, const double* x, Index count,
                     double* out) {
  each_pack(count, [&](Index first, auto pack) {
    for (Index i = 0; i < size; ++i) {
      std::array<double, pack> even{};  // Two sums halve the wait for each addition.
      std::array<double, pack> odd{};
      const auto add = [&](Index a, std::array<double, pack>& sums) {
        const double* values = x + neighbours[a] * count + first;
#pragma omp simd
        for (Index k = 0; k < pack(); ++k) sums[k] += w[a * size + i] * values[k];
      };
      Index a = 0;
      for (; a + 1 < std::ssize(neighbours); a += 2) {
        add(a, even);
        add(a + 1, odd);
      }
      if (a < std::ssize(neighbours)) add(a, even);
      for (Index k = 0; k < pack; ++k) out[i * count + first + k] = even[k] + odd[k];
    }
  });
}

/// sums += W'y, where `change` may alter each term first.
template <class Size, class Change>
void to_neighbours(std::span<const std::int32_t> neighbours, const double* w, Size size, const double* y, Index count,
                   double* sums, Change change) {
  each_pack(count, [&](Index first, auto pack) {
    for (Index i = 0; i < size; ++i) {
      std::array<double, pack> own;
      std::copy_n(y + i * count + first, pack(), own.begin());
      for (Index a = 0; a < std::ssize(neighbours); ++a) {
        double* out = sums + neighbours[a] * count + first;
        const double entry = w[a * size + i];
#pragma omp simd
        for (Index k = 0; k < pack(); ++k) out[k] += change(entry * own[k]);
      }
    }
  });
}

}  // namespace lgm
