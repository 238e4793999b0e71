# Each NAME_fuzz.cpp is a libFuzzer program under MQSTORE_FUZZ (see ./dev fuzz). In any other build
# it is a test, which replays the seeds and past findings in inputs/NAME/.
add_library(fuzz_support OBJECT fuzz.cpp ../support/scratch.cpp)
target_compile_definitions(fuzz_support PRIVATE MQSTORE_TESTDATA="${PROJECT_SOURCE_DIR}/testdata")
target_link_libraries(fuzz_support PUBLIC mqstore_core)
if(MQSTORE_FUZZ)
  target_link_options(fuzz_support INTERFACE -fsanitize=fuzzer)
else()
  target_sources(fuzz_support PRIVATE replay_main.cpp)
endif()

add_custom_target(fuzz_targets)
file(GLOB sources CONFIGURE_DEPENDS *_fuzz.cpp)
foreach(source IN LISTS sources)
  get_filename_component(target ${source} NAME_WE)
  string(REPLACE "_fuzz" "" name ${target})
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE fuzz_support)
  add_dependencies(fuzz_targets ${target})
  if(NOT MQSTORE_FUZZ)
    add_test(NAME fuzz.${name} COMMAND ${target} ${CMAKE_CURRENT_SOURCE_DIR}/inputs/${name})
  endif()
endforeach()

# Decoders from outside the store library, without the program or the network client around them.
target_sources(option_value_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/cli/framework/values.cpp)
target_link_libraries(option_value_fuzz PRIVATE date::date)
target_sources(address_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/libstore/producer/addresses.cpp)
target_sources(resume_file_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/libstore/replay/resume_file.cpp)
