if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Only the code that runs for every record gains from -O3, so only its targets pay for it.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(mqstore_hot_code_options $<$<CONFIG:Release>:-O3>)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# The same objects go into the shared libraries, which export only what MQSTORE_API marks, and into
# the single executable and the tests. Only the tests may use the private headers.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# Option structs are filled with designated initialisers that leave fields out on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wold-style-cast -Wnon-virtual-dtor -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-Wno-restrict)  # GCC 12 warns falsely on "literal" + std::string (bug 105651)
  # It joins two fresh 8-byte stores into one 16-byte load, which stalls in every per-record loop.
  add_compile_options(-fno-tree-slp-vectorize)
  # In a unit as large as a whole folder, it would stop inlining even a string_view's comparison.
  list(APPEND mqstore_hot_code_options --param=inline-unit-growth=200)
endif()
if(MQSTORE_WERROR)
  add_compile_options(-Werror)
endif()
if(MQSTORE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
if(MQSTORE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
