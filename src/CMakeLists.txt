set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(HDF5 REQUIRED COMPONENTS C HL)
find_package(LAPACK REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS program_options)
find_package(hwy REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Threads REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_package(Iconv REQUIRED)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER library_sources EXCLUDE REGEX "/src/(cli|api)/[^/]*$")
if(LGM_FUZZ)  # Only the readers, since sanitizers make the build slow.
  list(FILTER library_sources INCLUDE REGEX "/src/(core|hdf5|cluster|data)/|/kernel_(expression|kinds)")
endif()
add_library(lgm_core STATIC ${library_sources})
target_include_directories(lgm_core PUBLIC .)
target_include_directories(lgm_core SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS} ${UTF8PROC_INCLUDE_DIR})
# One alignment for every buffer: a vectorised sum then adds in the same order wherever it was allocated.
target_compile_definitions(lgm_core PUBLIC EIGEN_MAX_ALIGN_BYTES=64 LGM_VERSION="${PROJECT_VERSION}")
target_link_libraries(lgm_core
  PUBLIC Eigen3::Eigen fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE MPI::MPI_CXX ${HDF5_HL_LIBRARIES} ${HDF5_LIBRARIES} LAPACK::LAPACK Boost::headers hwy::hwy ZLIB::ZLIB
          ${UTF8PROC_LIBRARY} Iconv::Iconv Threads::Threads)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
list(FILTER cli_sources EXCLUDE REGEX "/main.cpp$")
add_library(lgm_cli STATIC ${cli_sources})
target_link_libraries(lgm_cli PUBLIC lgm_core PRIVATE Boost::program_options)

add_executable(lgm_program cli/main.cpp)
set_target_properties(lgm_program PROPERTIES OUTPUT_NAME lgm)
target_link_libraries(lgm_program PRIVATE lgm_cli)

# Shared, and exporting only the API, so that its Eigen, fmt and Boost never meet the caller's.
file(GLOB api_sources CONFIGURE_DEPENDS api/*.cpp)
add_library(lgm SHARED ${api_sources})
set_target_properties(lgm PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_compile_features(lgm PUBLIC cxx_std_20)
target_include_directories(lgm PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(lgm PUBLIC MPI::MPI_CXX PRIVATE lgm_cli)
target_link_options(lgm PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
