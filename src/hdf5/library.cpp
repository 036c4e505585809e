#include "hdf5/library.hpp"

#include <hdf5.h>

namespace lgm::hdf5 {

namespace {
bool is_owned = false;
}

void own_library() { is_owned = H5dont_atexit() >= 0; }

bool survives_failed_close() { return is_owned; }

ErrorPrintingGuard::ErrorPrintingGuard() {
  void* data = nullptr;
#ifndef H5_NO_DEPRECATED_SYMBOLS
  if (unsigned is_v2 = 1; H5Eauto_is_v2(H5E_DEFAULT, &is_v2) >= 0 && is_v2 == 0) {
    H5E_auto1_t print = nullptr;
    H5Eget_auto1(&print, &data);
    restore_ = [print, data] { H5Eset_auto1(print, data); };
    return;
  }
#endif
  H5E_auto2_t print = nullptr;
  H5Eget_auto2(H5E_DEFAULT, &print, &data);
  restore_ = [print, data] { H5Eset_auto2(H5E_DEFAULT, print, data); };
}

}  // namespace lgm::hdf5
