find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_compile_definitions(unit_tests PRIVATE LGM_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_compile_options(unit_tests PRIVATE -O1)  # Tests take longer to compile than to run.
target_link_libraries(unit_tests PRIVATE lgm_core GTest::gtest_main rapidcheck)

# tests/fuzz/run links these to libFuzzer. Other builds only compile them.
foreach(reader text hdf5 corpus kernel)
  if(LGM_FUZZ)
    add_executable(fuzz_${reader} fuzz/${reader}.cpp)
    target_link_options(fuzz_${reader} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${reader} OBJECT fuzz/${reader}.cpp)
    target_compile_options(fuzz_${reader} PRIVATE -O0)
  endif()
  target_link_libraries(fuzz_${reader} PRIVATE lgm_core)
endforeach()
find_package(HDF5 REQUIRED COMPONENTS C)
target_include_directories(fuzz_hdf5 SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})

# The tests build it against the installed library. Here it meets the warnings and clang-tidy.
add_library(library_caller OBJECT library/caller.cpp)
target_compile_options(library_caller PRIVATE -O0)
target_link_libraries(library_caller PRIVATE lgm)

add_executable(time_passes benchmarks/time_passes.cpp)
target_link_libraries(time_passes PRIVATE lgm_core)
