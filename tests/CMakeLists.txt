find_package(doctest REQUIRED)
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

# Test code is compiled for build time; the code under test keeps its optimisation.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC mqstore_core doctest::doctest)
set_source_files_properties(support/scratch.cpp PROPERTIES
  COMPILE_DEFINITIONS MQSTORE_TESTDATA="${PROJECT_SOURCE_DIR}/testdata")

# One doctest program, `<folder>_tests`, from every source in a folder. Further arguments are
# libraries to link.
function(mqstore_test_suite folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE test_support ${ARGN})
  add_test(NAME ${folder} COMMAND ${folder}_tests)
  # doctest itself exits 0 when nothing ran.
  set_tests_properties(${folder} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endfunction()

find_package(rapidcheck REQUIRED)
mqstore_test_suite(unit rapidcheck)
set_tests_properties(unit PROPERTIES ENVIRONMENT "RC_PARAMS=seed=20240229 max_success=40")
mqstore_test_suite(producer mqstore_remoting)
# The shared libraries come before the static one, so the public API is taken from them.
mqstore_test_suite(api mqstore::producer mqstore::store)
mqstore_test_suite(process)
add_subdirectory(fuzz)

# The suite models what reaches the disk, so real syncs would only slow it down. By default it tries
# one step in STRIDE.
mqstore_test_suite(crash)
set_tests_properties(crash PROPERTIES ENVIRONMENT TMPDIR=/dev/shm)
if(NOT MQSTORE_SANITIZE)
  set_source_files_properties(crash/disk.cpp crash/image.cpp crash/ledger.cpp PROPERTIES
    COMPILE_OPTIONS -O1)
endif()
target_compile_definitions(crash_tests PRIVATE
  MQSTORE_CRASH_STRIDE=$<IF:$<BOOL:${MQSTORE_SANITIZE}>,30,4>)

mqstore_test_suite(damage PkgConfig::deflate)
set_tests_properties(damage PROPERTIES ENVIRONMENT TMPDIR=/dev/shm)
target_compile_options(damage_tests PRIVATE $<$<NOT:$<BOOL:${MQSTORE_SANITIZE}>>:-O1>)
target_compile_definitions(damage_tests PRIVATE
  MQSTORE_DAMAGE_CASES=$<IF:$<BOOL:${MQSTORE_SANITIZE}>,100,500>
  MQSTORE_REPLICA_CASES=$<IF:$<BOOL:${MQSTORE_SANITIZE}>,30,250>)

if(MQSTORE_SANITIZE)
  set(sanitized ";MQSTORE_SANITIZED=1")
endif()
file(GLOB command_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(file IN LISTS command_tests)
  get_filename_component(name ${file} NAME_WE)
  string(REPLACE "test_" "cli." name ${name})
  add_test(NAME ${name} COMMAND ${PYTEST} -q -rs -p no:cacheprovider ${file})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "MQSTORE=$<TARGET_FILE:mqstore_cli>;PYTHONDONTWRITEBYTECODE=1${sanitized}")
endforeach()

# Built here too so that it is linted, and so that the shared library is tried by every build.
add_executable(count_messages ../examples/count_messages/main.cpp)
target_link_libraries(count_messages PRIVATE mqstore::store)
