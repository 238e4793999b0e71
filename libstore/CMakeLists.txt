file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/libstore/(producer|replay)/")

add_library(mqstore_core STATIC ${sources})
target_compile_options(mqstore_core PRIVATE ${mqstore_hot_code_options})
target_include_directories(mqstore_core PUBLIC include)
target_link_libraries(mqstore_core PUBLIC mqstore_formats Threads::Threads PRIVATE PkgConfig::re2)

# Makes the shared library `name` out of the public API of the static library `implementation`.
function(mqstore_shared_library name implementation)
  add_library(${name} SHARED $<TARGET_OBJECTS:${implementation}>)
  target_link_libraries(${name} PRIVATE ${implementation})
  target_link_options(${name} PRIVATE LINKER:--as-needed)
  target_compile_features(${name} INTERFACE cxx_std_20)
  target_include_directories(${name} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/formats/include>
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/libstore/include>)
  set_target_properties(${name} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endfunction()

mqstore_shared_library(mqstore mqstore_core)
add_library(mqstore::store ALIAS mqstore)

add_subdirectory(producer)
add_subdirectory(replay)
