#include "posterior/sparse_cholesky.hpp"

#include "core/child_process.hpp"
#include "core/stop.hpp"

#include <cholmod.h>

#include <stdexcept>

namespace lgm {

struct SparseCholesky::Cholmod {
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

SparseCholesky::SparseCholesky(SparsePattern pattern)
    : pattern_(std::move(pattern)), cholmod_(std::make_unique<Cholmod>()) {
  if (pattern_.order() == 0) return;
  constexpr Index kMostEntriesOrderedAtOnce = 1'000'000;
  cholmod_sparse matrix = Cholmod::view(pattern_);
  const bool is_full = pattern_.size() == triangle_size(pattern_.order());
  if (is_full || pattern_.size() <= kMostEntriesOrderedAtOnce)
    cholmod_->analyze(matrix, is_full ? CHOLMOD_NATURAL : CHOLMOD_AMD);
  if (cholmod_->factor == nullptr || cholmod_->fills_heavily()) {
    // CHOLMOD's search may call METIS, which takes SIGTERM for itself and cannot be stopped.
    std::vector<Index> order = indices_from_child(pattern_.order(), [&](std::span<Index> out) {
      Cholmod search;
      search.common.supernodal = CHOLMOD_SIMPLICIAL;
      search.factor = cholmod_l_analyze(&matrix, &search.common);
      search.check();
      std::copy_n(static_cast<const Index*>(search.factor->Perm), out.size(), out.begin());
    });
    cholmod_->analyze(matrix, CHOLMOD_GIVEN, order.data());
  }
  heed_stop();
  flops_ = cholmod_->common.fl;
  const cholmod_factor& found = *cholmod_->factor;
  const auto indices = [](const void* data, std::size_t size) {
    return std::span(static_cast<const Index*>(data), size);
  };
  factor_ = Supernodes(indices(found.Perm, found.n), indices(found.super, found.nsuper + 1),
                       indices(found.pi, found.nsuper + 1), indices(found.px, found.nsuper + 1),
                       static_cast<const Index*>(found.s));
}

SparseCholesky::SparseCholesky(SparseCholesky&&) noexcept = default;
SparseCholesky& SparseCholesky::operator=(SparseCholesky&&) noexcept = default;
SparseCholesky::~SparseCholesky() = default;

bool SparseCholesky::factorize(const Vector& values) {
  if (pattern_.order() == 0) return true;
  if (!values.allFinite()) return false;
  if (factor_.values == nullptr) {
    pattern_.each([&](Index row, Index column, Index /*at*/) { places_.push_back(factor_.place(row, column)); });
    cholmod_l_change_factor(CHOLMOD_REAL, 1, 1, 1, 1, cholmod_->factor, &cholmod_->common);
    cholmod_->check();
    factor_.values = static_cast<double*>(cholmod_->factor->x);
  }
  std::fill_n(factor_.values, factor_.value_count(), 0.0);
  for (Index at = 0; at < values.size(); ++at) factor_.values[places_[at]] = values[at];
  return factor_.factorize();
}

Matrix SparseCholesky::solve(const Matrix& vectors) const {
  if (vectors.size() == 0) return vectors;
  Matrix columns = vectors.transpose();
  cholmod_dense right{};
  right.nrow = right.d = columns.rows();
  right.ncol = columns.cols();
  right.nzmax = columns.size();
  right.x = columns.data();
  right.xtype = CHOLMOD_REAL;
  right.dtype = CHOLMOD_DOUBLE;
  cholmod_dense* solution = cholmod_l_solve(CHOLMOD_A, cholmod_->factor, &right, &cholmod_->common);
  cholmod_->check();
  std::copy_n(static_cast<const double*>(solution->x), columns.size(), columns.data());
  cholmod_l_free_dense(&solution, &cholmod_->common);
  return columns.transpose();
}

}  // namespace lgm
