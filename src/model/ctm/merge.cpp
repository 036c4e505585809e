#include "model/ctm/merge.hpp"

#include <numeric>

#include "core/simd.hpp"

namespace lgm {
namespace {

/// -sum n log(n / N)
double own_log_loss(const Vector& counts) {
  Vector logs = (counts / std::max(counts.sum(), 1e-300)).cwiseMax(1e-300);
  simd::log(entries(logs));
  return -counts.dot(logs);
}

}  // namespace

Matrix merged_topics(Matrix counts, Index wanted) {
  const Index size = counts.rows();
  if (size <= wanted) return counts;
  counts.transposeInPlace();
  std::vector<Index> left(size);
  std::iota(left.begin(), left.end(), 0);
  Vector alone(size);
  Matrix costs = Matrix::Constant(size, size, kInfinity);
  const auto measure = [&](Index topic, Index others_end) {
    alone[topic] = own_log_loss(counts.col(topic));
    for (const Index other : left) {
      if (other == topic || other >= others_end) continue;
      costs(topic, other) = costs(other, topic) =
          own_log_loss(counts.col(topic) + counts.col(other)) - alone[topic] - alone[other];
    }
  };
  for (Index topic = 0; topic < size; ++topic) measure(topic, topic);
  while (std::ssize(left) > wanted) {
    Index kept = 0;
    Index gone = 0;
    costs.minCoeff(&gone, &kept);
    counts.col(kept) += counts.col(gone);
    std::erase(left, gone);
    costs.row(gone).setConstant(kInfinity);
    costs.col(gone).setConstant(kInfinity);
    measure(kept, size);
  }
  return counts(Eigen::indexing::all, left).transpose();
}

}  // namespace lgm
