file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(mqstore_replay STATIC ${sources})
target_link_libraries(mqstore_replay PUBLIC mqstore_remoting mqstore_core)
