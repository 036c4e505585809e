# Debian wants man pages compressed, and no search path in a binary.
set(staged ${CPACK_TEMPORARY_DIRECTORY}/usr)
execute_process(COMMAND gzip -9n ${staged}/share/man/man1/lgm.1 COMMAND_ERROR_IS_FATAL ANY)
file(GLOB_RECURSE libraries ${staged}/liblgm.so.*.*)
foreach(binary ${staged}/bin/lgm ${libraries})
  file(RPATH_REMOVE FILE ${binary})
endforeach()
