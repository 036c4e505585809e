#include "profile/sparse_prior.hpp"

#include <numeric>
#include "cluster/parcels.hpp"
#include "core/linalg.hpp"

namespace lgm {

namespace {

/// Below so many entries, a message takes longer than a sweep over them.
constexpr Index kEntriesWorthSharing = 100'000;

}  // namespace

template <class Visit>
void SparsePrior::each_entry(const OfTerm& term, Visit visit, Index part, Index parts) {
  const Index count = std::ssize(term.penalties);
  const Index end = std::ssize(term.places) * (part + 1) / parts;
  for (Index at = std::ssize(term.places) * part / parts; at < end;) {
    const Index first = term.placed->weights.first + at / count * term.prior.block;
    for (const PenaltyEntry& entry :
         std::span(term.penalties).subspan(at % count, std::min(count - at % count, end - at)))
      visit(entry, first + entry.row, first + entry.column, term.places[at++]);
  }
}

KroneckerBlocks kronecker_blocks(const LinearPredictor& predictor, ConstSpan theta) {
  KroneckerBlocks all;
  for (const PlacedTerm& term : predictor.terms()) {
    if (term.prior.is_implicit()) all.push_back(ProductPrior(term).block(term.theta.of(theta)));
  }
  return all;
}

SparsePrior::SparsePrior(const ChunkedRows& rows, const SparsePattern& pattern)
    : rows_(rows), pattern_size_(pattern.size()) {
  for (std::size_t products = 0; const PlacedTerm& placed : rows.predictor.terms()) {
    const Prior prior = placed.prior.among(rows.cluster);
    if (prior.is_implicit()) {
      terms_.push_back({.placed = &placed,
                        .prior = prior,
                        .is_local = false,
                        .product = ProductPrior(placed),
                        .product_number = products++});
      continue;
    }
    OfTerm& term =
        terms_.emplace_back(OfTerm{&placed, prior, rows.effects > 0 && &placed == &rows.predictor.terms().back(),
                                   prior.scales(entries(prior.start)).of_penalties.size()});
    term.penalties = term.is_local && rows.is_chain ? list_own_chains(prior) : prior.penalties();
    for (Index copy = 0; !term.is_local && copy < prior.copies; ++copy) {
      const Index first = placed.weights.first + copy * prior.block;
      for (const PenaltyEntry& entry : term.penalties)
        term.places.push_back(static_cast<std::int32_t>(pattern.place(first + entry.row, first + entry.column)));
    }
  }
}

std::vector<PenaltyEntry> SparsePrior::list_own_chains(const Prior& prior) {
  const Ledger::Entry entry(rows_.cluster.ledger(), Activity::compute);
  const Part own{rows_.first_weight - rows_.shared, rows_.own_weights()};
  const auto each_own = [&](auto visit) {
    for (Index start = own.first - own.first % prior.block; start < own.end(); start += prior.block) {
      const Index first = std::max<Index>(own.first - start, 0);
      const Index shift = start - own.first;
      prior.each_penalty_in(
          {first, std::min(own.end() - start, prior.block) - first}, [&](std::span<const PenaltyEntry> some) {
            for (const PenaltyEntry& each : some)
              visit(PenaltyEntry::at(each.row + shift, each.column + shift, each.penalty, each.value));
          });
    }
  };
  std::vector<Index> next(own.size + 1);
  each_own([&](const PenaltyEntry& each) { ++next[each.row + 1]; });
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (const Index weight : rows_.first_weights) chain_entries_.push_back(next[weight]);
  std::vector<PenaltyEntry> all;
  reserve_in_huge_pages(all, next.back());
  all.resize(next.back());
  each_own([&](const PenaltyEntry& each) { all[next[each.row]++] = each; });
  return all;
}

Matrix SparsePrior::chain_bands(const Vector& scales) const {
  const Ledger::Entry entry(rows_.cluster.ledger(), Activity::compute);
  Matrix bands = Matrix::Zero(rows_.band, rows_.own_weights());
  for (const PenaltyEntry& each : terms_.back().penalties)
    bands(each.row - each.column, each.row) += scales[each.penalty] * each.value;
  return bands;
}

Matrix SparsePrior::chain_pull_products(const Vector& scales, std::span<const Scales> slopes,
                                        const BlockVectors& mean) const {
  const Index count = std::ssize(slopes);
  Matrix factors = chain_bands(scales);
  std::vector<Matrix> changes;
  for (const Scales& each : slopes) changes.push_back(chain_bands(each.of_penalties.back()));
  const auto add_level = [&, pulls = Matrix(), solved = Matrix()](Index level, auto block, Span sums) mutable {
    const Index first = rows_.first_weights[level];
    pulls.setZero(count, block.size);
    solved.resizeLike(pulls);
    for (Index k = 0; k < count; ++k)
      add_block_product(block, &changes[k](0, first), 1, &mean.local(0, first), 1, &pulls(k, 0), count);
    block.factorize(&factors(0, first));
    block.solve(&factors(0, first), 1, pulls.data(), solved.data(), count, 1, count);
    for (Index i = 0; i < block.size; ++i) {
      for (Index k = 0; k < count * count; ++k) sums[k] += pulls(k / count, i) * solved(k % count, i);
    }
  };
  return rows_.over_levels(count * count, add_level).reshaped(count, count);
}

SparsePrior::Scales SparsePrior::scales(ConstSpan theta) const {
  Scales all;
  for (const OfTerm& term : terms_) {
    const ConstSpan part = term.placed->theta.of(theta);
    PriorScales own = term.product ? term.product->scales(part) : term.prior.scales(part);
    if (term.product) all.products.push_back(term.product->block(part));
    all.of_penalties.push_back(std::move(own.of_penalties));
    all.log_determinant += static_cast<double>(term.placed->prior.copies) * own.log_determinant;
  }
  return all;
}

SparsePrior::Scales SparsePrior::slope(ConstSpan theta, Index entry) const {
  Scales all{ByPenalty(terms_.size())};
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    const PlacedTerm& placed = *terms_[t].placed;
    const ConstSpan part = placed.theta.of(theta);
    const std::optional<ProductPrior>& implicit = terms_[t].product;
    if (implicit) all.products.push_back(implicit->block(part));
    const Index k = entry - placed.theta.first;
    if (k < 0 || k >= placed.theta.size) continue;
    PriorScales own = implicit ? implicit->slope(part, k) : terms_[t].prior.slope(part, k);
    all.of_penalties[t] = std::move(own.of_penalties);
    all.log_determinant = static_cast<double>(placed.prior.copies) * own.log_determinant;
  }
  return all;
}

PriorValues SparsePrior::values(const Scales& scales) const {
  Vector values = Vector::Zero(pattern_size_);
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    each_entry(terms_[t], [&](const PenaltyEntry& entry, Index /*row*/, Index /*column*/, Index place) {
      values[place] += scales.of_penalties[t][entry.penalty] * entry.value;
    });
  }
  return {std::move(values), scales.products, level_block(scales)};
}

Matrix SparsePrior::level_block(const Scales& scales) const {
  if (rows_.is_chain) return chain_bands(scales.of_penalties.back());
  return rows_.effects > 0 ? dense_block(terms_.back().penalties, scales.of_penalties.back(), rows_.effects) : Matrix();
}

void SparsePrior::add_product(const Scales& scales, const BlockVectors& x, double multiple, BlockVectors& out,
                              Index vector) const {
  add_products({{&scales, multiple, vector}}, x, out);
}

void SparsePrior::add_products(const std::vector<Product>& products, const BlockVectors& x, BlockVectors& out) const {
  const Vector given = x.shared.row(0);
  const auto multiply = [&](Index k, Span sums) {
    const Scales& scales = *products[k].scales;
    for (std::size_t t = 0; t < terms_.size(); ++t) {
      const Vector& own = scales.of_penalties[t];
      if (own.size() == 0) continue;
      if (const std::optional<ProductPrior>& implicit = terms_[t].product) {
        const KroneckerBlock& at = scales.products[terms_[t].product_number];
        std::ranges::copy(implicit->times(at, own, given.segment(at.first, at.size())), &sums[at.first]);
      }
      each_entry(terms_[t], [&](const PenaltyEntry& entry, Index row, Index column, Index /*place*/) {
        const double value = own[entry.penalty] * entry.value;
        sums[row] += value * given[column];
        if (row != column) sums[column] += value * given[row];
      });
    }
  };
  const Matrix shared = shared_columns(rows_.cluster, rows_.shared, std::ssize(products),
                                       products.size() > 1 && pattern_size_ > kEntriesWorthSharing, multiply);
  for (Index k = 0; const auto& [scales, multiple, vector] : products) {
    out.shared.row(vector) += multiple * shared.col(k++).transpose();
    if (rows_.effects == 0 || scales->of_penalties.back().size() == 0) continue;
    const Ledger::Entry entry(rows_.cluster.ledger(), Activity::compute);
    const Matrix values = level_block(*scales);
    rows_.each_level(0, rows_.own_levels(), {},
                     [&, by = multiple, to = vector](Index level, auto block, Span /*sums*/) {
                       const Index first = rows_.first_weights[level];
                       add_block_product(block, values.data() + rows_.prior_start(level), by, &x.local(0, first),
                                         x.count(), &out.local(to, first), out.count());
                     });
  }
}

template <class EntryOf>
SparsePrior::ByPenalty SparsePrior::traces(EntryOf entry_of, const std::vector<Contractions>& of_products,
                                           const Matrix& levels) const {
  ByPenalty all;
  for (const OfTerm& term : terms_) {
    const Index parts =
        std::clamp<Index>(std::ssize(term.places) / std::max(kEntriesWorthSharing / 4, 16 * term.penalty_count), 1, 64);
    const auto sum_part = [&](Index part, Span sums) {
      const auto add = [&](const PenaltyEntry& entry, Index row, Index column, Index place) {
        sums[entry.penalty] += entry.multiplicity() * entry.value * entry_of(row, column, place);
      };
      each_entry(term, add, part, parts);
    };
    const Matrix by_part = shared_columns(rows_.cluster, term.penalty_count, parts, parts > 4, sum_part);
    Vector& sums = all.emplace_back(by_part.rowwise().sum());
    if (term.product) sums = term.product->traces(of_products[term.product_number]);
    if (term.is_local && rows_.is_chain) {
      sums = rows_.over_chunks(term.penalty_count, [&](Index first, Index end, Span own) {
        for (Index at = chain_entries_[first]; at < chain_entries_[end]; ++at) {
          const PenaltyEntry& entry = term.penalties[at];
          own[entry.penalty] += entry.multiplicity() * entry.value * levels(entry.row - entry.column, entry.row);
        }
      });
    } else if (term.is_local) {
      for (const PenaltyEntry& entry : term.penalties)
        sums[entry.penalty] += entry.multiplicity() * entry.value * levels(entry.row, entry.column);
    }
  }
  return all;
}

SparsePrior::ByPenalty SparsePrior::traces(const SharedCovariance& shared, const Matrix& levels) const {
  return traces([&](Index /*row*/, Index /*column*/, Index place) { return shared.values[place]; }, shared.of_products,
                levels);
}

SparsePrior::ByPenalty SparsePrior::quadratics(const Scales& at, const BlockVectors& x, Index vector,
                                               const Matrix& squares) const {
  const Vector own = x.shared.row(vector);
  std::vector<Contractions> of_products;
  for (const KroneckerBlock& block : at.products)
    of_products.push_back(Contractions::of_square(block, own.segment(block.first, block.size())));
  return traces([&](Index row, Index column, Index /*place*/) { return own[row] * own[column]; }, of_products, squares);
}

double SparsePrior::weigh(const Scales& scales, const ByPenalty& sums) {
  double total = 0;
  for (std::size_t t = 0; t < sums.size(); ++t) {
    if (scales.of_penalties[t].size() > 0) total += scales.of_penalties[t].dot(sums[t]);
  }
  return total;
}

Vector SparsePrior::shrinkage(const Scales& scales, const SharedCovariance& shared) const {
  Vector diagonal = Vector::Zero(rows_.shared);
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    if (const std::optional<ProductPrior>& implicit = terms_[t].product) {
      const auto [first, size] = terms_[t].placed->weights;
      const double trace = scales.of_penalties[t].dot(implicit->traces(shared.of_products[terms_[t].product_number]));
      diagonal.segment(first, size).setConstant(trace / static_cast<double>(size));
    }
    each_entry(terms_[t], [&](const PenaltyEntry& entry, Index row, Index column, Index place) {
      const double value = scales.of_penalties[t][entry.penalty] * entry.value * shared.values[place];
      diagonal[row] += value;
      if (row != column) diagonal[column] += value;
    });
  }
  return diagonal;
}

Matrix SparsePrior::pull_products(ConstSpan theta, const std::vector<Scales>& slopes, const BlockVectors& mean,
                                  const Matrix& squares) const {
  Matrix all = Matrix::Zero(std::ssize(theta), std::ssize(theta));
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    const Part part = terms_[t].placed->theta;
    if (part)
      all.block(part.first, part.first, part.size, part.size) =
          pull_products(t, part.of(theta), part.of(std::span(slopes)), mean, squares);
  }
  return all;
}

Matrix SparsePrior::pull_products(std::size_t number, ConstSpan theta, std::span<const Scales> slopes,
                                  const BlockVectors& mean, const Matrix& squares) const {
  const OfTerm& term = terms_[number];
  const PlacedTerm& placed = *term.placed;
  const Vector own =
      term.is_local ? Vector() : Vector(mean.shared.row(0).segment(placed.weights.first, placed.weights.size));
  if (term.prior.pull_products && !term.is_local) return term.prior.pull_products(theta, own);
  const Vector own_scales = term.prior.scales(theta).of_penalties;
  const Index count = std::ssize(slopes);
  if (term.is_local && rows_.is_chain) return chain_pull_products(own_scales, slopes, mean);
  if (!placed.is_grouping()) {
    if (!term.cholesky)
      term.cholesky.emplace(pattern_of(term.penalties, placed.prior.block), KroneckerBlocks(), &rows_.cluster);
    const SparsePattern& pattern = term.cholesky->pattern();
    if (!term.cholesky->factorize(values_on(pattern, term.penalties, own_scales)))
      return Matrix::Constant(count, count, kNaN);
    const Matrix copies = own.reshaped(placed.prior.block, placed.prior.copies).transpose();
    Matrix pulls(count, own.size());
    for (Index k = 0; k < count; ++k)
      pulls.row(k) =
          pattern.multiply(values_on(pattern, term.penalties, slopes[k].of_penalties[number]), copies).reshaped();
    const Matrix solved = term.cholesky->solve(pulls.reshaped(count * copies.rows(), copies.cols()));
    return outer_product(pulls, Matrix(solved.reshaped(count, own.size())));
  }
  // Over the copies it is tr(Q_j Q^-1 Q_k S), where S is the sum of their mm'.
  const Matrix sum = term.is_local ? squares : outer_square(own.reshaped(placed.prior.block, placed.prior.copies));
  const Matrix covariance = invert(dense_block(term.penalties, own_scales, placed.prior.block));
  std::vector<Matrix> changes;
  for (const Scales& each : slopes)
    changes.push_back(dense_block(term.penalties, each.of_penalties[number], placed.prior.block));
  Matrix products(count, count);
  for (Index j = 0; j < count; ++j) {
    const Matrix left = product(sum, product(changes[j], covariance));
    for (Index k = 0; k < count; ++k) products(j, k) = left.cwiseProduct(changes[k]).sum();
  }
  return products;
}

}  // namespace lgm
