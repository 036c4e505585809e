#pragma once

#include "core/matrix.hpp"

namespace lgm {

/// How many topics LDA starts with: at least a quarter more, and as many as its padding has room for.
Index with_spare_topics(Index topics);

/// A fit with spare topics seldom misses a true one. It spends the spares on halves of true topics, on copies of them,
/// and on words that go with nothing. All of those are redundant: either the other topics predict where they occur, or
/// another topic has their words. This dissolves the most redundant topics, one at a time, until `wanted` are left.
///
/// `counts` has each topic's tokens by word, and `in_documents` by document, for a sample. Column k of the result says
/// how the tokens of topic k are shared among those that are left.
Matrix merging_of(const Matrix& counts, Matrix in_documents, Index wanted);

}  // namespace lgm
