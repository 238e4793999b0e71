cmake_minimum_required(VERSION 3.25)
project(count_messages CXX)

find_package(mqstore 1.0 REQUIRED)
add_executable(count_messages main.cpp)
target_link_libraries(count_messages PRIVATE mqstore::store)
