# A project outside the tree, for tests/cli/test_installing.py.
cmake_minimum_required(VERSION 3.22)
project(caller C CXX)
find_package(lgm REQUIRED)
add_executable(caller caller.cpp)
target_link_libraries(caller PRIVATE lgm::lgm)
add_executable(fitter fitter.cpp)
target_link_libraries(fitter PRIVATE lgm::lgm)

find_package(HDF5 REQUIRED COMPONENTS C)
add_executable(hdf5_host hdf5_host.cpp)
target_link_libraries(hdf5_host PRIVATE lgm::lgm HDF5::HDF5)
