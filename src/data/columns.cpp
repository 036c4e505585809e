#include "data/columns.hpp"

#include "core/huge_pages.hpp"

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

std::vector<double> pick_values(const std::vector<double>& column, const std::vector<Index>& sources) {
  std::vector<double> values;
  reserve_in_huge_pages(values, std::ssize(sources));
  values.resize(sources.size());
  for (std::size_t i = 0; i < sources.size(); ++i) values[i] = column[sources[i]];
  return values;
}

SparseRows pick_sparse(const SparseRows& sparse, const std::vector<Index>& sources) {
  SparseRows picked;
  if (sparse.ends.empty()) return picked;
  Index entries = 0;
  for (const Index source : sources) entries += sparse.start(source + 1) - sparse.start(source);
  picked.indices.reserve(entries);
  picked.values.reserve(entries);
  for (const Index source : sources) append_row(picked, sparse, source);
  return picked;
}

}  // namespace

Columns Columns::picked(const std::vector<Index>& sources) const {
  Columns result{std::ssize(sources), {}, pick_sparse(sparse, sources)};
  for (const std::vector<double>& column : dense) result.dense.push_back(pick_values(column, sources));
  return result;
}

void Columns::reserve(Index count) {
  for (std::vector<double>& column : dense) reserve_in_huge_pages(column, count);
}

void Columns::append(const Columns& other, Index first, Index count) {
  dense.resize(other.dense.size());
  for (std::size_t c = 0; c < dense.size(); ++c) append_range(dense[c], other.dense[c], first, first + count);
  if (!sparse.ends.empty() || !other.sparse.ends.empty()) {
    sparse.ends.resize(rows);
    for (Index i = first; i < first + count; ++i) append_row(sparse, other.sparse, i);
  }
  if (!other.ids.empty()) append_range(ids, other.ids, first, first + count);
  rows += count;
}

void Columns::rearrange(const std::vector<Index>& sources) {
  bool changes_nothing = std::ssize(sources) == rows;
  for (Index i = 0; changes_nothing && i < rows; ++i) changes_nothing = sources[i] == i;
  if (changes_nothing) return;
  rows = std::ssize(sources);
  for (std::vector<double>& column : dense) column = pick_values(column, sources);
  sparse = pick_sparse(sparse, sources);
}

}  // namespace lgm
