#include "posterior/supernodes.hpp"

#include <cmath>
#include <set>

#include "core/linalg.hpp"
#include "core/tiles.hpp"

namespace lgm {

namespace {

/// Up to this many multiplications in a supernode's solve, a call of the BLAS costs more than it saves.
constexpr Index kMostForPlainSolve = 1000;

}  // namespace

Supernodes::Supernodes(FactorShape shape)
    : first_columns_(std::move(shape.first_columns)),
      row_starts_(std::move(shape.row_starts)),
      rows_(std::move(shape.rows)),
      column_of_(shape.order.size()),
      node_of_(shape.order.size()) {
  for (std::int32_t column = 0; column < std::ssize(shape.order); ++column) column_of_[shape.order[column]] = column;
  for (std::int32_t number = 0; number + 1 < std::ssize(first_columns_); ++number) {
    const Node at = node(number);
    std::fill_n(node_of_.begin() + at.first, at.width, number);
    value_starts_.push_back(at.start + at.width * at.height());
  }
}

Supernodes::Node Supernodes::node(Index number) const {
  return {first_columns_[number], first_columns_[number + 1] - first_columns_[number],
          Indices(rows_.data() + row_starts_[number], rows_.data() + row_starts_[number + 1]), value_starts_[number]};
}

double Supernodes::flops() const {
  double sum = 0;
  for (Index number = 0; number + 1 < std::ssize(first_columns_); ++number) {
    const Node at = node(number);
    for (Index j = 0; j < at.width; ++j) sum += square(static_cast<double>(at.height() - j));
  }
  return sum;
}

void Supernodes::update_ancestors(const Node& from, std::vector<Index>& places) {
  constexpr Index kMostForLoops = 8;  // Up to this width times columns, a call of the BLAS costs more than it saves.
  constexpr Index kColumnsInTile = 128;
  const Eigen::Map<const Matrix> panel(values.data() + from.start, from.height(), from.width);
  places.resize(from.height());
  for (Index top = from.width, end = top; top < from.height(); top = end) {
    // The rows from `top` to `end` are columns of the supernode `to`, and it has all the later rows too.
    const Node to = node(node_of_[from.rows[top]]);
    for (; end < from.height() && from.rows[end] < to.first + to.width; ++end) places[end] = from.rows[end] - to.first;
    for (Index i = end, place = to.width; i < from.height(); places[i++] = place++) {
      if (to.rows[place] != from.rows[i])
        place = std::lower_bound(to.rows.begin() + place, to.rows.end(), from.rows[i]) - to.rows.begin();
    }
    const auto column_at = [&](Index j) { return values.data() + to.start + places[j] * to.height(); };
    if (from.width * (end - top) <= kMostForLoops) {
      for (Index j = top; j < end; ++j) {
        for (Index k = 0; k < from.width; ++k) {
          for (Index i = j; i < from.height(); ++i) column_at(j)[places[i]] -= panel(i, k) * panel(j, k);
        }
      }
      continue;
    }
    each_tile(end - top, kColumnsInTile, [&](Index offset, Index count) {
      const Index first = top + offset;
      Matrix update(from.height() - first, count);
      multiply(panel.bottomRows(update.rows()), Op::plain, panel.middleRows(first, count), Op::transposed, update);
      for (Index j = 0; j < count; ++j) {
        double* column = column_at(first + j);
        for (Index i = j; i < update.rows(); ++i) column[places[first + i]] -= update(i, j);
      }
    });
  }
}

/// Right-looking Cholesky: each supernode is complete once all those before it have updated it.
bool Supernodes::factorize() {
  std::vector<Index> places;
  for (Index number = 0; number + 1 < std::ssize(first_columns_); ++number) {
    heed_stop();
    const Node at = node(number);
    if (!factor_panel(Eigen::Map<Matrix>(values.data() + at.start, at.height(), at.width))) return false;
    update_ancestors(at, places);
  }
  return true;
}

double Supernodes::log_determinant() const {
  double sum = 0;
  for (Index number = 0; number + 1 < std::ssize(first_columns_); ++number) {
    const Node at = node(number);
    for (Index j = 0; j < at.width; ++j) sum += std::log(values[at.start + j * at.height() + j]);
  }
  return 2 * sum;
}

Index Supernodes::place(Index i, Index j) const {
  const auto [column, row] = std::minmax(column_of_[i], column_of_[j]);
  const Node at = node(node_of_[column]);
  const Index start = at.start + (column - at.first) * at.height();
  if (row < at.first + at.width) return start + row - at.first;
  const auto found = std::lower_bound(at.rows.begin() + at.width, at.rows.end(), row);
  return found != at.rows.end() && *found == row ? start + (found - at.rows.begin()) : -1;
}

void Supernodes::gather(const Vector& inverse, Indices wanted, MatrixRef out) const {
  const Index count = std::ssize(wanted);
  std::vector<Index> places(count);
  for (Index b = 0; b < count;) {
    // The later rows are all among those of the supernode that holds column b, and its columns share their places.
    const Node at = node(node_of_[wanted[b]]);
    Index place = wanted[b] - at.first;
    for (Index a = b; a < count; ++a) {
      while (at.rows[place] < wanted[a]) ++place;
      places[a] = place;
    }
    for (; b < count && wanted[b] < at.first + at.width; ++b) {
      const double* column = &inverse[at.start + places[b] * at.height()];
      for (Index a = b; a < count; ++a) out(a, b) = column[places[a]];
    }
  }
}

/// For a supernode with the columns J and the rows R below them, and U = L_RJ L_JJ^-1:
///   V_RJ = -V_RR U,   V_JJ = (L_JJ L_JJ')^-1 - U' V_RJ.
Vector Supernodes::selected_inverse() const {
  Vector inverse(value_count());
  Index most_below = 0;
  for (Index number = 0; number + 1 < std::ssize(first_columns_); ++number)
    most_below = std::max(most_below, node(number).height() - node(number).width);
  Vector workspace(most_below * most_below);
  for (Index number = std::ssize(first_columns_) - 2; number >= 0; --number) {
    heed_stop();
    const Node at = node(number);
    const Index below = at.height() - at.width;
    const Eigen::Map<const Matrix> factor(values.data() + at.start, at.height(), at.width);
    Eigen::Map<Matrix> out(&inverse[at.start], at.height(), at.width);
    const Matrix diagonal = invert_lower(factor.topRows(at.width));
    out.topRows(at.width) = diagonal;
    square_lower(out.topRows(at.width));
    if (below == 0) continue;
    Matrix minus_ratio = -factor.bottomRows(below);
    multiply_triangular(Side::right, diagonal, Triangle::lower, Op::plain, minus_ratio);
    Eigen::Map<Matrix> later(workspace.data(), below, below);
    gather(inverse, at.rows.subspan(at.width), later);
    multiply_symmetric(later, minus_ratio, out.bottomRows(below));
    each_tile(at.width, [&](Index first, Index count) {
      multiply(minus_ratio.rightCols(at.width - first), Op::transposed, out.block(at.width, first, below, count),
               Op::plain, out.block(first, first, at.width - first, count), 1);
    });
  }
  return inverse;
}

/// The tail is the longest run of final supernodes that fills an eighth of its square, so its inverse costs a bounded
/// multiple of the factorisation. It also fills an eighth of its first column, since a shorter one is quick to solve.
Matrix Supernodes::tail_inverse() const {
  constexpr Index kLongestTail = 2048;  // Its inverse takes 34 MB.
  const Index order = std::ssize(column_of_);
  const Index count = std::ssize(first_columns_) - 1;
  Index first = count;
  Index length = 0;
  for (Index number = count - 1; number >= 0 && order - first_columns_[number] <= kLongestTail; --number) {
    const Index columns = order - first_columns_[number];
    if (8 * (value_count() - value_starts_[number]) < columns * columns) continue;
    if (8 * node(number).height() < columns) continue;
    first = number;
    length = columns;
  }
  if (length == 0) return {};
  Matrix tail = Matrix::Zero(length, length);
  for (Index number = first, before = order - length; number < count; ++number) {
    const Node at = node(number);
    for (Index j = 0; j < at.width; ++j) {
      for (Index i = j; i < at.height(); ++i)
        tail(at.rows[i] - before, at.first + j - before) = values[at.start + j * at.height() + i];
    }
  }
  tail = invert_lower(std::move(tail));
  square_lower(tail);
  return tail;
}

/// The solve stops at the tail T. For what is left there, x, |L_TT^-1 x|^2 = x' V_TT x, and x has few nonzeros.
double Supernodes::inverse_quadratic(const Matrix& tail, Indices indices, ConstSpan entries, Vector& work) const {
  if (work.size() != std::ssize(column_of_)) work.setZero(std::ssize(column_of_));
  std::set<Index> pending;
  for (std::size_t k = 0; k < indices.size(); ++k) {
    work[column_of_[indices[k]]] += entries[k];
    pending.insert(node_of_[column_of_[indices[k]]]);
  }
  double sum = 0;
  Vector front;
  // Only the ancestors of those supernodes get values. Each is cleared once it is used, so `work` ends as zeros.
  while (!pending.empty() && first_columns_[*pending.begin()] < work.size() - tail.rows()) {
    const Node at = node(pending.extract(pending.begin()).value());
    front.setZero(at.height());
    front.head(at.width).swap(work.segment(at.first, at.width));
    for (Index j = 0; j < at.width; ++j) {
      if (front[j] == 0) continue;
      const double* column = values.data() + at.start + j * at.height();
      const double solved = front[j] / column[j];
      sum += square(solved);
      for (Index i = j + 1; i < at.height(); ++i) front[i] -= solved * column[i];
    }
    for (Index i = at.width; i < at.height(); ++i) work[at.rows[i]] += front[i];
    if (at.height() > at.width) pending.insert(node_of_[at.rows[at.width]]);
  }
  auto left = work.tail(tail.rows());
  std::vector<Index> filled;
  for (Index j = tail.rows() - 1; j >= 0; --j) {
    if (left[j] == 0) continue;
    double below = 0;
    for (const Index i : filled) below += tail(i, j) * left[i];
    sum += left[j] * (tail(j, j) * left[j] + 2 * below);
    filled.push_back(j);
  }
  for (const Index j : filled) left[j] = 0;
  return sum;
}

Matrix Supernodes::half_solve(const Matrix& vectors) const {
  Matrix out(vectors.rows(), vectors.cols());
  out(Eigen::indexing::all, column_of_) = vectors;
  for (Index number = 0; out.rows() > 0 && number + 1 < std::ssize(first_columns_); ++number) {
    const Node at = node(number);
    const Eigen::Map<const Matrix> panel(values.data() + at.start, at.height(), at.width);
    auto own = out.middleCols(at.first, at.width);
    if ((own.array() == 0).all()) continue;
    if (panel.size() * out.rows() <= kMostForPlainSolve) {
      for (Index j = 0; j < at.width; ++j) {
        for (Index k = 0; k < out.rows(); ++k) {
          const double solved = own(k, j) /= panel(j, j);
          for (Index i = j + 1; i < at.height(); ++i) out(k, at.rows[i]) -= panel(i, j) * solved;
        }
      }
      continue;
    }
    divide_by_lower(panel.topRows(at.width), Op::transposed, own);
    if (at.height() == at.width) continue;
    const Matrix update = outer_product(own, panel.bottomRows(at.height() - at.width));
    for (Index i = 0; i < update.cols(); ++i) out.col(at.rows[at.width + i]) -= update.col(i);
  }
  return out;
}

Matrix Supernodes::colored(Matrix normals) const {
  for (Index number = std::ssize(first_columns_) - 2; normals.rows() > 0 && number >= 0; --number) {
    const Node at = node(number);
    const Eigen::Map<const Matrix> panel(values.data() + at.start, at.height(), at.width);
    auto own = normals.middleCols(at.first, at.width);
    if (panel.size() * normals.rows() <= kMostForPlainSolve) {
      for (Index j = at.width - 1; j >= 0; --j) {
        for (Index k = 0; k < normals.rows(); ++k) {
          double rest = own(k, j);
          for (Index i = j + 1; i < at.height(); ++i) rest -= panel(i, j) * normals(k, at.rows[i]);
          own(k, j) = rest / panel(j, j);
        }
      }
      continue;
    }
    Matrix below(normals.rows(), at.height() - at.width);
    for (Index i = 0; i < below.cols(); ++i) below.col(i) = -normals.col(at.rows[at.width + i]);
    if (below.cols() > 0) multiply(below, Op::plain, panel.bottomRows(below.cols()), Op::plain, own, 1);
    divide_by_lower(panel.topRows(at.width), Op::plain, own);
  }
  return normals(Eigen::indexing::all, column_of_);
}

}  // namespace lgm
