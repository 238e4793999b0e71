cmake_minimum_required(VERSION 3.25)
project(mqstore VERSION 1.1.0 LANGUAGES CXX
        DESCRIPTION "Write, inspect, repair and replay Apache RocketMQ stores")

option(MQSTORE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(MQSTORE_WERROR "Treat warnings as errors" OFF)
option(MQSTORE_SANITIZE "Build with ASan and UBSan" OFF)
option(MQSTORE_FUZZ "Build tests/fuzz/ with libFuzzer (needs clang)" OFF)

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(formats)
add_subdirectory(libstore)
add_subdirectory(cli)
add_subdirectory(man)
include(cmake/install.cmake)
if(MQSTORE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
include(cmake/unity.cmake)
