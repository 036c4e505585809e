cmake_minimum_required(VERSION 3.22)
# The version stands only in the R package's description, since R alone cannot read it from another file.
file(STRINGS src/r/DESCRIPTION version_line REGEX "^Version: ")
string(REPLACE "Version: " "" version ${version_line})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/r/DESCRIPTION)
project(lgm VERSION ${version} LANGUAGES C CXX)  # FindHDF5 needs C.

option(LGM_TESTS "Build the tests and benchmarks" OFF)
option(LGM_FUZZ "Link the fuzz targets; needs Clang" OFF)
option(LGM_PYTHON "Build the compiled part of the Python package; needs nanobind" OFF)
option(LGM_MPI "Link to MPI, which only a wheel can do without" ON)
option(LGM_UNITY "Compile each folder as one file" ON)
option(LGM_WERROR "Make the compiler's warnings errors" OFF)

if(NOT LGM_MPI AND NOT SKBUILD)
  message(FATAL_ERROR "The program needs MPI. LGM_MPI=OFF is for pip.")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The last three let plain loops vectorise. None changes a result, as -ffast-math would.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers $<$<BOOL:${LGM_WERROR}>:-Werror>
                    -fopenmp-simd -fno-math-errno -fno-trapping-math)

# A unity build includes each source file, and GCC would then warn of its local types as if they stood in a header.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

add_subdirectory(src)
if(NOT SKBUILD)
  include(launch/packaging/install.cmake)
endif()
if(LGM_TESTS)
  add_subdirectory(tests)
endif()
