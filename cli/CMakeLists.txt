file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(mqstore_cli ${sources})
target_link_libraries(mqstore_cli PRIVATE mqstore_core mqstore_replay CLI11::CLI11 date::date)
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS MQSTORE_VERSION="${PROJECT_VERSION}")
set_target_properties(mqstore_cli PROPERTIES OUTPUT_NAME mqstore)
# Runs once per process, and takes a third of the time to compile this way.
set_source_files_properties(framework/command_line.cpp PROPERTIES COMPILE_OPTIONS -O1)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")  # A false alarm inside date.h.
  set_source_files_properties(framework/values.cpp PROPERTIES
    COMPILE_OPTIONS -Wno-maybe-uninitialized)
endif()
