file(GLOB sources CONFIGURE_DEPENDS *.cpp)

# The producer takes the clock and unique keys from io/, and nothing else from the store.
add_library(mqstore_remoting STATIC ${sources})
target_include_directories(mqstore_remoting PUBLIC ../include)
target_link_libraries(mqstore_remoting
  PUBLIC mqstore_formats Threads::Threads
  PRIVATE mqstore_core OpenSSL::SSL)

mqstore_shared_library(mqstore_producer mqstore_remoting)
add_library(mqstore::producer ALIAS mqstore_producer)
