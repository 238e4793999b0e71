# Goes up whenever a public struct's layout changes. tests/cli/test_library.py holds it to that.
set(soversion 2)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/libstore/(producer|replay|rocks/engine)/")

add_library(mqstore_core STATIC ${sources})
target_compile_options(mqstore_core PRIVATE ${mqstore_hot_code_options})
target_include_directories(mqstore_core PUBLIC include)
target_link_libraries(mqstore_core PUBLIC mqstore_formats Threads::Threads)

# RocksDB takes several milliseconds to load, so it is behind a module that is opened when needed.
add_library(mqstore_rocksdb MODULE rocks/engine/engine.cpp)
target_include_directories(mqstore_rocksdb PRIVATE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/formats/include)
target_link_libraries(mqstore_rocksdb PRIVATE PkgConfig::rocksdb)
set(module rocksdb-${soversion}.${PROJECT_VERSION})
set_target_properties(mqstore_rocksdb PROPERTIES PREFIX "" OUTPUT_NAME ${module}
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/mqstore)
set_source_files_properties(rocks/database.cpp PROPERTIES
  COMPILE_DEFINITIONS MQSTORE_ROCKSDB_MODULE="mqstore/${module}.so")
add_dependencies(mqstore_core mqstore_rocksdb)

# Makes the shared library `name` out of the public API of the static library `implementation`.
# Further arguments are shared libraries to link.
function(mqstore_shared_library name implementation)
  add_library(${name} SHARED $<TARGET_OBJECTS:${implementation}>)
  target_link_libraries(${name} PRIVATE ${ARGN} ${implementation})
  target_link_options(${name} PRIVATE LINKER:--as-needed,-Bsymbolic-functions)
  target_compile_features(${name} INTERFACE cxx_std_20)
  target_include_directories(${name} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/formats/include>
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/libstore/include>)
  set_target_properties(${name} PROPERTIES
    VERSION ${soversion}.${PROJECT_VERSION} SOVERSION ${soversion})
endfunction()

mqstore_shared_library(mqstore mqstore_core)
add_library(mqstore::store ALIAS mqstore)

# The network code is a library of its own. It reads stores through the shared store library, and
# takes only helpers without state (clock, input files, replacing a file) from the static one.
file(GLOB sources CONFIGURE_DEPENDS producer/*.cpp replay/*.cpp)
add_library(mqstore_remoting STATIC ${sources})
target_include_directories(mqstore_remoting PUBLIC include)
target_link_libraries(mqstore_remoting
  PUBLIC mqstore_formats Threads::Threads
  PRIVATE mqstore_core OpenSSL::SSL)

mqstore_shared_library(mqstore_producer mqstore_remoting mqstore)
add_library(mqstore::producer ALIAS mqstore_producer)
