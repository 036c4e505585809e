#include "data/columns.hpp"

namespace lgm {
namespace {

template <class Element>
void append_range(std::vector<Element>& to, const std::vector<Element>& from, Index first, Index end) {
  to.insert(to.end(), from.begin() + first, from.begin() + end);
}

void append_row(SparseRows& to, const SparseRows& from, Index row) {
  append_range(to.indices, from.indices, from.start(row), from.start(row + 1));
  append_range(to.values, from.values, from.start(row), from.start(row + 1));
  to.ends.push_back(std::ssize(to.values));
}

}  // namespace

void Columns::append(const Columns& other, Index first, Index count) {
  dense.resize(other.dense.size());
  for (std::size_t c = 0; c < dense.size(); ++c) append_range(dense[c], other.dense[c], first, first + count);
  if (!sparse.ends.empty() || !other.sparse.ends.empty()) {
    sparse.ends.resize(rows);
    for (Index i = first; i < first + count; ++i) append_row(sparse, other.sparse, i);
  }
  rows += count;
}

void Columns::rearrange(const std::vector<Index>& sources) {
  bool changes_nothing = std::ssize(sources) == rows;
  for (Index i = 0; changes_nothing && i < rows; ++i) changes_nothing = sources[i] == i;
  if (changes_nothing) return;
  rows = std::ssize(sources);
  for (std::vector<double>& column : dense) {
    std::vector<double> moved(rows);
    for (Index i = 0; i < rows; ++i) moved[i] = column[sources[i]];
    column = std::move(moved);
  }
  if (sparse.ends.empty()) return;
  SparseRows moved;
  moved.indices.reserve(sparse.indices.size());
  moved.values.reserve(sparse.values.size());
  for (const Index source : sources) append_row(moved, sparse, source);
  sparse = std::move(moved);
}

}  // namespace lgm
