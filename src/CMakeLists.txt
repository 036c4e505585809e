# Conda's compiler links conda's libraries, but CMake would find the system's headers for them first.
if(DEFINED ENV{CONDA_PREFIX} AND CMAKE_CXX_COMPILER MATCHES "^$ENV{CONDA_PREFIX}/")
  list(APPEND CMAKE_PREFIX_PATH $ENV{CONDA_PREFIX})
endif()

# Finds a library, and the header that lies under the same prefix. That of another version would compile, and then crash.
function(find_with_header name library header)
  find_library(${name}_LIBRARY ${library} REQUIRED)
  cmake_path(GET ${name}_LIBRARY PARENT_PATH folder)
  find_path(${name}_INCLUDE_DIR ${header} HINTS ${folder}/../include ${folder}/../../include PATH_SUFFIXES suitesparse REQUIRED)
endfunction()

find_package(HDF5 1.10.7 REQUIRED COMPONENTS C HL)
if(HDF5_VERSION VERSION_EQUAL 1.12.0)
  message(FATAL_ERROR "HDF5 1.12.0 lacks H5Pset_file_locking. Use 1.12.1 or later, or 1.10.7 or a later 1.10.")
endif()
find_package(LAPACK REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
if(Eigen3_VERSION VERSION_LESS 3.4)  # Eigen's own check would also refuse a later major version.
  message(FATAL_ERROR "lgm needs Eigen 3.4 or later, and found ${Eigen3_VERSION}.")
endif()
find_package(Boost 1.74 REQUIRED CONFIG)
find_package(hwy 1.0 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(ZLIB 1.2.11 REQUIRED)
find_package(LibArchive 3.3.3 REQUIRED)
find_package(Threads REQUIRED)
find_package(Iconv REQUIRED)
find_with_header(UTF8PROC utf8proc utf8proc.h)
find_with_header(CHOLMOD cholmod cholmod.h)

# The compiler spends most of a small file's time in Eigen's headers and templates, so it reads each folder as one
# file. Names that are local to a file must therefore differ within a folder.
function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${LGM_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    file(RELATIVE_PATH relative ${CMAKE_CURRENT_SOURCE_DIR} ${source})
    string(REGEX MATCH "^(model/)?(terms|ctm)|^[^/]+" folder ${relative})
    string(REPLACE "model/" "" folder ${folder})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
endfunction()

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER library_sources EXCLUDE REGEX "/src/(cli|api|cluster/mpi|python/binding)/[^/]*$")
if(LGM_FUZZ)  # Only the readers, since sanitizers make the build slow.
  list(FILTER library_sources INCLUDE REGEX "/src/(core|formula|hdf5|cluster|data)/|/kernel_(expression|kinds)")
endif()
add_library(lgm_core STATIC ${library_sources})
compile_by_folder(lgm_core)
set_source_files_properties(core/simd.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # It includes itself.
# These folders parse options, call the others and word the results, which takes no time worth a longer build.
foreach(folder formula spec services presentation)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/lgm_core.dir/Unity/unity_${folder}_cxx.cxx
                              PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
endforeach()
target_include_directories(lgm_core PUBLIC .)
target_include_directories(lgm_core SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS} ${UTF8PROC_INCLUDE_DIR} ${CHOLMOD_INCLUDE_DIR})
# One alignment for every buffer: a vectorised sum then adds in the same order wherever it was allocated.
target_compile_definitions(lgm_core PUBLIC EIGEN_MAX_ALIGN_BYTES=64 LGM_VERSION="${PROJECT_VERSION}")
target_link_libraries(lgm_core
  PUBLIC Eigen3::Eigen fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE ${HDF5_HL_LIBRARIES} ${HDF5_LIBRARIES} LAPACK::LAPACK Boost::headers hwy::hwy ZLIB::ZLIB
          LibArchive::LibArchive ${UTF8PROC_LIBRARY} ${CHOLMOD_LIBRARY} Iconv::Iconv Threads::Threads)

# conda-forge has no libstemmer, and only --stem needs it.
find_path(STEMMER_INCLUDE_DIR libstemmer.h)
find_library(STEMMER_LIBRARY stemmer)
if(STEMMER_INCLUDE_DIR AND STEMMER_LIBRARY)
  target_compile_definitions(lgm_core PRIVATE LGM_HAS_STEMMER)
  target_include_directories(lgm_core SYSTEM PRIVATE ${STEMMER_INCLUDE_DIR})
  target_link_libraries(lgm_core PRIVATE ${STEMMER_LIBRARY})
endif()

if(LGM_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3.0 REQUIRED COMPONENTS CXX)
  file(GLOB mpi_sources CONFIGURE_DEPENDS cluster/mpi/*.cpp)
  add_library(lgm_mpi STATIC ${mpi_sources})
  compile_by_folder(lgm_mpi)
  target_link_libraries(lgm_mpi PUBLIC lgm_core MPI::MPI_CXX)
endif()

if(LGM_PYTHON)
  add_subdirectory(python/binding)
endif()
if(SKBUILD AND NOT LGM_MPI)
  return()
endif()

find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS program_options)
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
list(FILTER cli_sources EXCLUDE REGEX "/main.cpp$")
add_library(lgm_cli STATIC ${cli_sources})
compile_by_folder(lgm_cli)
# Parsing options and printing take no time worth a longer build.
target_compile_options(lgm_cli PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(lgm_cli PUBLIC lgm_mpi PRIVATE Boost::program_options)

add_executable(lgm_program cli/main.cpp)
set_target_properties(lgm_program PROPERTIES OUTPUT_NAME lgm)
target_link_libraries(lgm_program PRIVATE lgm_cli)
if(SKBUILD)  # A wheel with MPI has the program, but not the C++ library.
  set_target_properties(lgm_program PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS lgm_program RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  return()
endif()

# Shared, and exporting only the API, so that its Eigen, fmt and Boost never meet the caller's.
file(GLOB api_sources CONFIGURE_DEPENDS api/*.cpp)
add_library(lgm SHARED ${api_sources})
compile_by_folder(lgm)
set_target_properties(lgm PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1)
target_compile_features(lgm PUBLIC cxx_std_20)
target_include_directories(lgm PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(lgm PUBLIC MPI::MPI_CXX PRIVATE lgm_mpi)
target_compile_options(lgm PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_options(lgm PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
