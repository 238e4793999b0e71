file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(mqstore_formats STATIC ${sources})
target_compile_options(mqstore_formats PRIVATE ${mqstore_hot_code_options})
target_include_directories(mqstore_formats PUBLIC ${PROJECT_SOURCE_DIR} include)
target_link_libraries(mqstore_formats
  PUBLIC Boost::headers fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE PkgConfig::deflate PkgConfig::icu PkgConfig::lz4 PkgConfig::re2 PkgConfig::zstd
          simdjson::simdjson)
