// A host that uses HDF5 itself, after the library has. It leaves its own file open at exit, as many programs do.
// With an argument, the library's run file cannot be written.
#include <hdf5.h>
#include <sys/resource.h>

#include <csignal>
#include <iostream>
#include <lgm/lgm.hpp>

namespace {

herr_t count_error(hid_t /*stack*/, void* count) { return ++*static_cast<int*>(count); }

void use_library(bool is_disk_full) {
  const std::vector<double> x{1, 2, 3, 4};
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{20'000, before.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  if (is_disk_full) setrlimit(RLIMIT_FSIZE, &small);
  try {
    lgm::fit(MPI_COMM_WORLD, lgm::Table{{"x", x}, {"y", x}}, {{"target", "y"}, {"time-limit", "0s"}}, {"run.h5"});
  } catch (const std::runtime_error& error) {
    std::cout << error.what() << '\n';
  }
  setrlimit(RLIMIT_FSIZE, &before);
}

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  use_library(argc > 1);
  H5E_auto2_t printer = nullptr;
  H5Eget_auto2(H5E_DEFAULT, &printer, nullptr);
  std::cout << "prints errors: " << (printer != nullptr) << '\n';

  int errors = 0;
  H5Eset_auto2(H5E_DEFAULT, count_error, &errors);
  try {
    const lgm::Predictor refused(MPI_COMM_WORLD, argv[0]);
  } catch (const lgm::BadInput&) {
    H5Fopen("absent.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
  }
  std::cout << "own errors: " << errors << '\n';
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);

  const double value = 7;
  const hid_t file = H5Fcreate("own.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  const hid_t dataset =
      H5Dcreate2(file, "value", H5T_NATIVE_DOUBLE, H5Screate(H5S_SCALAR), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value);
  MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
