# A project outside the tree, for tests/cli/test_library.py.
cmake_minimum_required(VERSION 3.22)
project(caller CXX)
find_package(lgm REQUIRED)
add_executable(caller caller.cpp)
target_link_libraries(caller PRIVATE lgm::lgm)
