#include "core/sparse_cholesky.hpp"

#include <cholmod.h>

#include <stdexcept>

// Each is null unless OpenMP is loaded.
extern "C" {
[[gnu::weak]] int omp_get_max_active_levels();
[[gnu::weak]] void omp_set_max_active_levels(int);
}

namespace lgm {

struct SparseCholesky::Cholmod {
  Cholmod() {
    cholmod_l_start(&common);
    common.print = 0;
    common.supernodal = CHOLMOD_SUPERNODAL;
    common.quick_return_if_not_posdef = 1;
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
  static cholmod_sparse view(SparsePattern& pattern, const double* values) {
    cholmod_sparse matrix{};
    matrix.nrow = matrix.ncol = pattern.order();
    matrix.nzmax = pattern.size();
    matrix.p = pattern.starts.data();
    matrix.i = pattern.columns.data();
    matrix.x = const_cast<double*>(values);
    matrix.stype = matrix.sorted = matrix.packed = 1;
    matrix.itype = CHOLMOD_LONG;
    matrix.xtype = values != nullptr ? CHOLMOD_REAL : CHOLMOD_PATTERN;
    matrix.dtype = CHOLMOD_DOUBLE;
    return matrix;
  }

  cholmod_common common{};
  cholmod_factor* factor = nullptr;
};

SparseCholesky::SparseCholesky(SparsePattern pattern)
    : pattern_(std::move(pattern)), cholmod_(std::make_unique<Cholmod>()) {
  if (pattern_.order() == 0) return;
  cholmod_sparse matrix = Cholmod::view(pattern_, nullptr);
  cholmod_->factor = cholmod_l_analyze(&matrix, &cholmod_->common);
  cholmod_->check();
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
  // CHOLMOD starts four threads whatever OpenMP's count is, and they would compete with the other ranks for the cores.
  const int levels = omp_get_max_active_levels != nullptr ? omp_get_max_active_levels() : 0;
  if (levels > 0) omp_set_max_active_levels(0);
  cholmod_sparse matrix = Cholmod::view(pattern_, values.data());
  cholmod_l_factorize(&matrix, cholmod_->factor, &cholmod_->common);
  if (levels > 0) omp_set_max_active_levels(levels);
  cholmod_->check();
  factor_.values = static_cast<const double*>(cholmod_->factor->x);
  return cholmod_->common.status != CHOLMOD_NOT_POSDEF;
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
