find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 2.4 REQUIRED CONFIG)

function(add_extension name)
  nanobind_add_module(${name} NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN lgm ${ARGN})
  # It exports nothing of its static libraries, so that their Eigen and fmt never meet another module's.
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL)
  if(SKBUILD)
    set_target_properties(${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${name} LIBRARY DESTINATION lgm)
  else()  # An editable install of src/python finds it there.
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/src/python/lgm)
  endif()
endfunction()

add_extension(_core call.cpp core_module.cpp model.cpp views.cpp)
set_target_properties(_core PROPERTIES UNITY_BUILD ${LGM_UNITY})
target_link_libraries(_core PRIVATE lgm_core)
target_compile_options(nanobind-static PRIVATE -w)  # Its warnings are not ours to mend.

if(LGM_MPI)
  add_extension(_mpi mpi_module.cpp)
  target_link_libraries(_mpi PRIVATE lgm_mpi)
endif()
