include(CMakePackageConfigHelpers)

# The libraries are found relative to whoever needs them, so the installed tree can be moved.
file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(mqstore_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${libdir_from_bindir}")
set_target_properties(mqstore_producer PROPERTIES INSTALL_RPATH "$ORIGIN")

set_target_properties(mqstore PROPERTIES EXPORT_NAME store)
set_target_properties(mqstore_producer PROPERTIES EXPORT_NAME producer)
install(TARGETS mqstore_cli)
install(TARGETS mqstore mqstore_producer EXPORT mqstore
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS mqstore_rocksdb DESTINATION ${CMAKE_INSTALL_LIBDIR}/mqstore)
install(DIRECTORY formats/include/mqstore libstore/include/mqstore TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/mqstore)
install(EXPORT mqstore NAMESPACE mqstore:: FILE mqstore-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(mqstore-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/mqstore-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH includedir_from_libdir
     ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(library mqstore mqstore_producer)
  configure_file(cmake/library.pc.in ${library}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

install(FILES completion/mqstore.bash RENAME mqstore
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES completion/_mqstore DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
install(FILES README.md README.zh-CN.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The mqstore maintainers")
set(CPACK_PACKAGE_DESCRIPTION
    "A command-line toolkit and C++ library for the store directories of RocketMQ brokers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
include(CPack)
