file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(mqstore_cli ${sources})
target_link_libraries(mqstore_cli PRIVATE mqstore_core CLI11::CLI11)
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS MQSTORE_VERSION="${PROJECT_VERSION}")
set_target_properties(mqstore_cli PROPERTIES OUTPUT_NAME mqstore)
