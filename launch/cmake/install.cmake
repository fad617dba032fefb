# cmake --install, and the Debian package.
include(GNUInstallDirs)

# Libraries from an environment or a module are then found with neither of them active.
set_target_properties(heddle PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS heddle)
install(DIRECTORY configs DESTINATION ${CMAKE_INSTALL_DATADIR}/heddle)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# install_help(FORMAT FILE FOLDER): the program writes the file itself.
function(install_help format file folder)
  set(written ${PROJECT_BINARY_DIR}/${format}/${file})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${format})
  install(CODE "execute_process(COMMAND [[$<TARGET_FILE:heddle>]] help --format ${format}
    OUTPUT_FILE [[${written}]] COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${written} DESTINATION ${folder})
  # After sudo, it would be root's.
  install(CODE "file(REMOVE [[${written}]])")
endfunction()
install_help(man heddle.1 ${CMAKE_INSTALL_MANDIR}/man1)
install_help(bash heddle ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The heddle project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "trainer for the Transformer, on one core or a cluster")
set(CPACK_PACKAGE_DESCRIPTION "heddle trains the model of \"Attention Is All You Need\" over MPI and NCCL,\nand translates with it.")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
include(CPack)
