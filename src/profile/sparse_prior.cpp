#include "profile/sparse_prior.hpp"

#include <numeric>
#include "cluster/parcels.hpp"
#include "core/linalg.hpp"

namespace lgm {

namespace {

/// Below so many entries, a message takes longer than a sweep over them.
constexpr Index kEntriesWorthSharing = 100'000;

/// Collective. Gives every rank all the values, of which it has computed those in its `own` rows of each column.
void unite_rows(Cluster& cluster, Span values, Index height, Part own) {
  for (Index first = 0; first < std::ssize(values); first += height) {
    std::ranges::fill(values.subspan(first, own.first), 0);
    std::ranges::fill(values.subspan(first + own.end(), height - own.end()), 0);
  }
  unite(cluster, values);
}

}  // namespace

template <class Visit>
void SparsePrior::each_entry(const OfTerm& term, Visit visit, std::optional<Part> wanted) {
  const Index count = std::ssize(term.share.entries);
  const Part all = wanted.value_or(Part{0, std::ssize(term.places)});
  for (Index at = all.first; at < all.end();) {
    const Index first = term.placed->weights.first + at / count * term.prior.block;
    for (const PenaltyEntry& entry :
         std::span(term.share.entries).subspan(at % count, std::min(count - at % count, all.end() - at)))
      visit(entry, first + entry.row, first + entry.column, term.places[at++]);
  }
}

/// The ranks divide the sums, unless they have divided the entries.
template <class Add>
Matrix SparsePrior::sum_by_weight(const OfTerm& term, Index count, Add add) const {
  const Part weights = term.placed->weights;
  const auto sum = [&](Index k, Span values) {
    each_entry(term, [&](const PenaltyEntry& entry, Index row, Index column, Index place) {
      add(k, entry, row - weights.first, column - weights.first, place, values);
    });
  };
  if (!term.share.is_divided)
    return shared_columns(rows_.cluster, weights.size, count,
                          count > 1 && std::ssize(term.places) > kEntriesWorthSharing, sum);
  Matrix out = Matrix::Zero(weights.size, count);
  parallel_for(SharedThreads::count(), count, [&](int /*thread*/) -> ItemTask {
    return [&](Index k) { sum(k, Span(out.col(k).data(), out.rows())); };
  });
  unite_rows(rows_.cluster, entries(out), weights.size, term.share.weights);
  return out;
}

Matrix SparsePrior::sum_by_part(const OfTerm& term, const std::function<void(Part, Span)>& add) const {
  const PenaltyShare& share = term.share;
  if (!share.is_divided) {
    const Index count = std::ssize(term.places);
    const Index parts =
        std::clamp<Index>(count / std::max(kEntriesWorthSharing / 4, 16 * term.penalty_count), 1, PenaltyShare::kParts);
    return shared_columns(rows_.cluster, term.penalty_count, parts, parts > 4, [&](Index part, Span sums) {
      add({count * part / parts, count * (part + 1) / parts - count * part / parts}, sums);
    });
  }
  Matrix out = Matrix::Zero(term.penalty_count, PenaltyShare::kParts);
  parallel_for(SharedThreads::count(), share.parts.size, [&](int /*thread*/) -> ItemTask {
    return [&](Index k) {
      add({share.starts[k], share.starts[k + 1] - share.starts[k]},
          Span(out.col(share.parts.first + k).data(), out.rows()));
    };
  });
  unite(rows_.cluster, entries(out));
  return out;
}

KroneckerBlocks kronecker_blocks(const LinearPredictor& predictor, ConstSpan theta) {
  KroneckerBlocks all;
  for (const PlacedTerm& term : predictor.terms()) {
    if (term.prior.is_implicit()) all.push_back(ProductPrior(term).block(term.theta.of(theta)));
  }
  return all;
}

SparsePrior::SparsePrior(const ChunkedRows& rows, std::span<const PenaltyShare> shares, const SparsePattern& pattern)
    : rows_(rows), pattern_(pattern) {
  for (std::size_t products = 0; const PlacedTerm& placed : rows.predictor.terms()) {
    const Prior prior = placed.prior.among(rows.cluster);
    const PenaltyShare& share = shares[terms_.size()];
    if (prior.is_implicit()) {
      terms_.push_back({.placed = &placed,
                        .prior = prior,
                        .share = share,
                        .is_local = false,
                        .product = ProductPrior(placed),
                        .product_number = products++});
      continue;
    }
    OfTerm& term =
        terms_.emplace_back(OfTerm{&placed, prior, share, rows.effects > 0 && &placed == &rows.predictor.terms().back(),
                                   prior.scales(entries(prior.start)).of_penalties.size()});
    const Index copies = term.is_local ? 0 : (share.is_divided ? 1 : prior.copies);
    term.places.reserve(copies * share.entries.size());
    for (Index copy = 0; copy < copies; ++copy) {
      const Index first = placed.weights.first + copy * prior.block;
      for (const PenaltyEntry& entry : share.entries)
        term.places.push_back(static_cast<std::int32_t>(pattern.place(first + entry.row, first + entry.column)));
    }
  }
}

Matrix SparsePrior::chain_bands(const Vector& scales) const {
  const Ledger::Entry entry(rows_.cluster.ledger(), Activity::compute);
  Matrix bands = Matrix::Zero(rows_.band, rows_.own_weights());
  for (const PenaltyEntry& each : terms_.back().share.entries)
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
  Vector values = Vector::Zero(pattern_.size());
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    each_entry(terms_[t], [&](const PenaltyEntry& entry, Index /*row*/, Index /*column*/, Index place) {
      values[place] += scales.of_penalties[t][entry.penalty] * entry.value;
    });
    if (!terms_[t].share.is_divided) continue;
    // The places of the entries in some of the term's rows.
    const auto in_rows = [&, starts = pattern_.starts.data() + terms_[t].placed->weights.first](Part rows) {
      return Part{starts[rows.first] - starts[0], starts[rows.end()] - starts[rows.first]};
    };
    const Part weights = terms_[t].placed->weights;
    const Index count = in_rows({0, weights.size}).size;
    unite_rows(rows_.cluster, entries(values).subspan(pattern_.starts[weights.first], count), count,
               in_rows(terms_[t].share.weights));
  }
  return {std::move(values), scales.products, level_block(scales)};
}

Matrix SparsePrior::level_block(const Scales& scales) const {
  if (rows_.is_chain) return chain_bands(scales.of_penalties.back());
  return rows_.effects > 0 ? dense_block(terms_.back().share.entries, scales.of_penalties.back(), rows_.effects)
                           : Matrix();
}

void SparsePrior::add_product(const Scales& scales, const BlockVectors& x, double multiple, BlockVectors& out,
                              Index vector) const {
  add_products({{&scales, multiple, vector}}, x, out);
}

void SparsePrior::add_products(const std::vector<Product>& products, const BlockVectors& x, BlockVectors& out) const {
  const Vector given = x.shared.row(0);
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    const OfTerm& term = terms_[t];
    std::vector<Product> own;
    std::ranges::copy_if(products, std::back_inserter(own),
                         [&](const Product& each) { return each.scales->of_penalties[t].size() > 0; });
    if (term.is_local || own.empty()) continue;
    const Part weights = term.placed->weights;
    const Vector part = given.segment(weights.first, weights.size);
    const auto implicit = [&](Index k, Span sums) {
      const Scales& scales = *own[k].scales;
      std::ranges::copy(term.product->times(scales.products[term.product_number], scales.of_penalties[t], part),
                        sums.begin());
    };
    const auto add = [&](Index k, const PenaltyEntry& entry, Index row, Index column, Index /*place*/, Span sums) {
      const double value = own[k].scales->of_penalties[t][entry.penalty] * entry.value;
      sums[row] += value * part[column];
      if (row != column) sums[column] += value * part[row];
    };
    const Matrix found = term.product
                             ? shared_columns(rows_.cluster, weights.size, std::ssize(own),
                                              own.size() > 1 && pattern_.size() > kEntriesWorthSharing, implicit)
                             : sum_by_weight(term, std::ssize(own), add);
    for (Index k = 0; const Product& each : own)
      out.shared.row(each.vector).segment(weights.first, weights.size) += each.multiple * found.col(k++).transpose();
  }
  for (const auto& [scales, multiple, vector] : products) {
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
    const auto sum_part = [&](Part part, Span sums) {
      const auto add = [&](const PenaltyEntry& entry, Index row, Index column, Index place) {
        sums[entry.penalty] += entry.multiplicity() * entry.value * entry_of(row, column, place);
      };
      each_entry(term, add, part);
    };
    const Matrix by_part = sum_by_part(term, sum_part);
    Vector& sums = all.emplace_back(by_part.rowwise().sum());
    if (term.product) sums = term.product->traces(of_products[term.product_number]);
    if (term.is_local && rows_.is_chain) {
      sums = rows_.over_chunks(term.penalty_count, [&](Index first, Index end, Span own) {
        for (Index at = term.share.starts[first]; at < term.share.starts[end]; ++at) {
          const PenaltyEntry& entry = term.share.entries[at];
          own[entry.penalty] += entry.multiplicity() * entry.value * levels(entry.row - entry.column, entry.row);
        }
      });
    } else if (term.is_local) {
      for (const PenaltyEntry& entry : term.share.entries)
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
    } else if (!terms_[t].is_local) {
      const auto add = [&](Index /*sum*/, const PenaltyEntry& entry, Index row, Index column, Index place, Span sums) {
        const double value = scales.of_penalties[t][entry.penalty] * entry.value * shared.values[place];
        sums[row] += value;
        if (row != column) sums[column] += value;
      };
      diagonal.segment(terms_[t].placed->weights.first, terms_[t].placed->weights.size) =
          sum_by_weight(terms_[t], 1, add);
    }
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
      term.cholesky.emplace(pattern_of(term.share.entries, placed.prior.block), KroneckerBlocks(), &rows_.cluster);
    const SparsePattern& pattern = term.cholesky->pattern();
    if (!term.cholesky->factorize(values_on(pattern, term.share.entries, own_scales)))
      return Matrix::Constant(count, count, kNaN);
    const Matrix copies = own.reshaped(placed.prior.block, placed.prior.copies).transpose();
    Matrix pulls(count, own.size());
    for (Index k = 0; k < count; ++k)
      pulls.row(k) =
          pattern.multiply(values_on(pattern, term.share.entries, slopes[k].of_penalties[number]), copies).reshaped();
    const Matrix solved = term.cholesky->solve(pulls.reshaped(count * copies.rows(), copies.cols()));
    return outer_product(pulls, Matrix(solved.reshaped(count, own.size())));
  }
  // Over the copies it is tr(Q_j Q^-1 Q_k S), where S is the sum of their mm'.
  const Matrix sum = term.is_local ? squares : outer_square(own.reshaped(placed.prior.block, placed.prior.copies));
  const Matrix covariance = invert(dense_block(term.share.entries, own_scales, placed.prior.block));
  std::vector<Matrix> changes;
  for (const Scales& each : slopes)
    changes.push_back(dense_block(term.share.entries, each.of_penalties[number], placed.prior.block));
  Matrix products(count, count);
  for (Index j = 0; j < count; ++j) {
    const Matrix left = product(sum, product(changes[j], covariance));
    for (Index k = 0; k < count; ++k) products(j, k) = left.cwiseProduct(changes[k]).sum();
  }
  return products;
}

}  // namespace lgm
