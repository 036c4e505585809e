find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(LibArchive REQUIRED)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

add_compile_options(-O0)  # Tests take longer to compile than to run.

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ${LGM_UNITY} UNITY_BUILD_BATCH_SIZE 0)
target_compile_definitions(unit_tests PRIVATE LGM_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(unit_tests PRIVATE lgm_core GTest::gtest_main rapidcheck LibArchive::LibArchive)

# pytest starts these under mpirun.
foreach(name inject_failures long_exchange shared_factor)
  add_executable(${name} ranks/${name}.cpp)
  target_link_libraries(${name} PRIVATE lgm_cli MPI::MPI_CXX)
endforeach()

# tests/fuzz/run links these to libFuzzer. Other builds only compile them.
foreach(reader text hdf5 corpus kernel formula)
  if(LGM_FUZZ)
    add_executable(fuzz_${reader} fuzz/${reader}.cpp)
    target_compile_options(fuzz_${reader} PRIVATE -O1)
    target_link_options(fuzz_${reader} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${reader} OBJECT fuzz/${reader}.cpp)
  endif()
  target_link_libraries(fuzz_${reader} PRIVATE lgm_core)
endforeach()
target_include_directories(fuzz_hdf5 SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})

# The tests build these against the installed library. Here they meet the warnings and clang-tidy.
add_library(library_callers OBJECT library/caller.cpp library/fitter.cpp library/hdf5_host.cpp)
target_include_directories(library_callers SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})
target_link_libraries(library_callers PRIVATE lgm)

add_executable(time_passes benchmarks/time_passes.cpp)
target_compile_options(time_passes PRIVATE -O2)
target_link_libraries(time_passes PRIVATE lgm_mpi)

add_executable(serve benchmarks/serve.cpp)
target_compile_options(serve PRIVATE -O2)
target_link_libraries(serve PRIVATE lgm)
