// OpenBLAS picks its kernels by the CPU's model, and for a model newer than itself it takes its oldest, which are
// several times slower. As lgm is loaded, it replaces that choice by one from the CPU's instruction sets, unless
// OPENBLAS_CORETYPE is set. The choice depends on the CPU alone, so every leg of a run on one type of CPU rounds alike.
#pragma once

#include <string>

namespace lgm {

/// OpenBLAS's name for the kernels in use, such as "Haswell". It is empty under another BLAS.
std::string blas_kernels();

/// Says what to do if OpenBLAS still uses its oldest kernels on a CPU that has faster ones, and is otherwise empty.
std::string slow_blas_warning();

}  // namespace lgm
