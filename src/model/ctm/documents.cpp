#include "model/ctm/documents.hpp"

#include "core/random.hpp"
#include "model/panel_sums.hpp"

namespace lgm {
namespace {

constexpr Index kFewestForValidation = 200;
constexpr Index kMostValidation = 2000;

}  // namespace

bool has_validation(const Corpus& corpus) {
  return corpus.documents() - corpus.empty_documents >= kFewestForValidation;
}

Documents::Documents(const Corpus& corpus, const Spec& spec)
    : corpus_(corpus),
      spec_(spec),

      means_(Matrix::Zero(spec.ctm.topics.value() - 1, corpus.shard.local_rows())),
      spreads_(Matrix::Zero(spec.has_compact_documents() ? means_.rows() + 1 : triangle_size(means_.rows()),
                            corpus.shard.local_rows())) {
  const Random random(spec.solver.seed, Purpose::sample);
  for (Index local = 0; local < corpus.shard.local_rows(); ++local) {
    const Index place = random.permuted(corpus.shard.first_row() + local, corpus.documents());
    is_validation_.push_back(place < std::min(corpus.documents() / 10, kMostValidation));
  }
}

Matrix Documents::covariance(Index local) const {
  return unpack_triangle({spreads_.col(local).data(), static_cast<std::size_t>(spreads_.rows())}, means_.rows());
}

void Documents::set_covariance(Index local, const ConstMatrixRef& covariance) {
  const Index order = means_.rows();
  for (Index j = 0; j < order; ++j)
    spreads_.col(local).segment(triangle_index(order, j, j), order - j) = covariance.col(j).tail(order - j);
}

std::pair<Index, Index> Documents::local_range(Index first, Index count) const {
  const auto local = [&](Index document) {
    return std::clamp<Index>(document - corpus_.shard.first_row(), 0, means_.cols());
  };
  return {local(first), local(first + count)};
}

Index Documents::width(DocumentArray array) const {
  if (array == DocumentArray::lda_tokens) return lda_tokens_.rows();
  if (array == DocumentArray::covariance) return means_.rows() * means_.rows();
  return array == DocumentArray::mean ? means_.rows() : spreads_.rows();
}

std::vector<double> Documents::copy_out(DocumentArray array, Index first, Index count) const {
  const Matrix& stored =
      array == DocumentArray::mean ? means_ : (array == DocumentArray::lda_tokens ? lda_tokens_ : spreads_);
  std::vector<double> values;
  for (auto [local, end] = local_range(first, count); local < end; ++local) {
    const Matrix one = array == DocumentArray::covariance ? covariance(local) : Matrix(stored.col(local));
    values.insert(values.end(), one.data(), one.data() + one.size());
  }
  return values;
}

void Documents::copy_in(DocumentArray array, Index first, ConstSpan values) {
  Matrix& stored =
      array == DocumentArray::mean ? means_ : (array == DocumentArray::lda_tokens ? lda_tokens_ : spreads_);
  const Index each = width(array);
  for (auto [local, end] = local_range(first, std::ssize(values) / each); local < end; ++local) {
    const auto one = as_vector(values.subspan((corpus_.shard.first_row() + local - first) * each, each));
    if (array == DocumentArray::covariance) {
      set_covariance(local, Matrix(one.reshaped(means_.rows(), means_.rows())));
    } else {
      stored.col(local) = one;
    }
  }
}

void Documents::start_lda(Index topics) {
  lda_tokens_.setZero(topics, means_.cols());
  Halves halves;
  for (Index local = 0; topics == means_.rows() + 1 && local < means_.cols(); ++local) {
    const bool is_held_out = has_validation(corpus_) && is_validation_[local];
    if (is_held_out) halves.split(corpus_, local);
    lda_tokens_.col(local) =
        tokens_by_topic(means_.col(local), tokens_in(is_held_out ? Words(halves.observed) : corpus_.words(local)));
  }
}

}  // namespace lgm
