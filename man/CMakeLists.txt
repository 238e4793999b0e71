find_program(SCDOC scdoc REQUIRED)
find_program(GZIP gzip REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.scd)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WLE)
  string(REGEX MATCH "[0-9]$" section ${name})
  set(page ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(OUTPUT ${page}.gz DEPENDS ${source}
    COMMAND ${SCDOC} < ${source} > ${page}
    COMMAND ${GZIP} -9nf ${page})
  install(FILES ${page}.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
  list(APPEND pages ${page}.gz)
endforeach()
add_custom_target(man_pages ALL DEPENDS ${pages})
