# What `cmake --install` and `cpack` deliver.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/lgm)
# A cluster's modules and a conda environment lie outside the loader's own folders.
set_target_properties(lgm_program lgm PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS lgm_program)
install(TARGETS lgm EXPORT lgm_targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT lgm_targets NAMESPACE lgm:: FILE lgm-targets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(lgm-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES launch/packaging/lgm-config.cmake ${PROJECT_BINARY_DIR}/lgm-config-version.cmake DESTINATION ${package_dir})

add_custom_command(OUTPUT lgm.1 lgm.bash DEPENDS lgm_program VERBATIM
  COMMAND lgm_program --man-page > lgm.1
  COMMAND lgm_program --bash-completion > lgm.bash)
add_custom_target(lgm_manual ALL DEPENDS lgm.1 lgm.bash)
install(FILES ${PROJECT_BINARY_DIR}/lgm.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/lgm.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME lgm)
install(DIRECTORY docs/ TYPE DOC PATTERN site EXCLUDE)
install(FILES CHANGELOG.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(FILES launch/slurm-job launch/pbs-job launch/scaling-job launch/hostfile DESTINATION ${CMAKE_INSTALL_DATADIR}/lgm
        PERMISSIONS OWNER_WRITE OWNER_READ GROUP_READ WORLD_READ)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The lgm developers" CACHE STRING "The .deb's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "trainer for latent Gaussian models under MPI")
set(CPACK_PACKAGE_DESCRIPTION "Fits Bayesian GLMs, sparse Gaussian processes and correlated topic models,\n\
and keeps each run in one HDF5 file. It includes the C++ library.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_DEPENDS mpi-default-bin)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "mpi-default-dev, cmake")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian.cmake)
include(CPack)
