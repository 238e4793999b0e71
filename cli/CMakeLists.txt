file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(mqstore_cli ${sources})
# Of libstore it sees only what the shared libraries export. formats/ gives it text helpers.
target_link_libraries(mqstore_cli PRIVATE
  mqstore::store mqstore_formats Threads::Threads CLI11::CLI11 date::date)
add_dependencies(mqstore_cli mqstore_producer)
set_source_files_properties(sending/producer_library.cpp PROPERTIES
  COMPILE_DEFINITIONS MQSTORE_PRODUCER_LIBRARY="$<TARGET_SONAME_FILE_NAME:mqstore_producer>")
# Each library that is loaded adds to the time of every command.
target_link_options(mqstore_cli PRIVATE LINKER:--as-needed)
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS MQSTORE_VERSION="${PROJECT_VERSION}")
set_target_properties(mqstore_cli PROPERTIES OUTPUT_NAME mqstore)
# Runs once per process, and takes a third of the time to compile this way.
set_source_files_properties(framework/command_line.cpp PROPERTIES COMPILE_OPTIONS -O1)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")  # A false alarm inside date.h.
  set_source_files_properties(framework/values.cpp PROPERTIES
    COMPILE_OPTIONS -Wno-maybe-uninitialized)
endif()

# The same objects with every library linked in. `./dev package` supplies the archives that Debian
# lacks. The linker warns about getaddrinfo, but glibc has had hosts files and DNS built in since 2.34.
add_executable(mqstore_static EXCLUDE_FROM_ALL
  $<TARGET_OBJECTS:mqstore_cli> $<TARGET_OBJECTS:mqstore_rocksdb>)
# RocksDB's static initialisers get a section of their own, and run only when a store needs them.
set(rocksdb_on_demand ${PROJECT_BINARY_DIR}/static/librocksdb_on_demand.a)
find_library(rocksdb_archive librocksdb.a)
add_custom_command(OUTPUT ${rocksdb_on_demand} DEPENDS ${rocksdb_archive}
  COMMAND ${CMAKE_OBJCOPY} --rename-section .init_array=mqstore_rocksdb_init
          ${rocksdb_archive} ${rocksdb_on_demand})
add_custom_target(mqstore_rocksdb_archive DEPENDS ${rocksdb_on_demand})
add_dependencies(mqstore_static mqstore_cli mqstore_rocksdb_archive)
target_link_directories(mqstore_static PRIVATE ${PROJECT_BINARY_DIR}/static)
target_link_libraries(mqstore_static PRIVATE -static-pie -s -Wl,--undefined=mqstore_sending_functions
  $<TARGET_FILE:mqstore_remoting> $<TARGET_FILE:mqstore_core>
  $<TARGET_FILE:mqstore_formats> ${rocksdb_on_demand} -lsnappy -lz -lbz2
  -lre2 -lssl -lcrypto -ldeflate -llz4 -lzstd -lsimdjson -lfmt -licuuc -licucharsets)
set_target_properties(mqstore_static PROPERTIES
  SKIP_BUILD_RPATH ON  # glibc refuses to start a static program that has one.
  OUTPUT_NAME mqstore LINKER_LANGUAGE CXX RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/static)
