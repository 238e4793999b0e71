#pragma once

#include "mqstore/sending.hpp"

namespace mqstore {

/// What the command line needs of the producer library, which it loads only in order to send.
struct SendingFunctions {
  decltype(&mqstore::send_input) send_input;
  decltype(&mqstore::replay_messages) replay_messages;
};

}  // namespace mqstore

/// Not published. It is null in a program that has not linked the library.
extern "C" [[gnu::weak]] MQSTORE_API const mqstore::SendingFunctions* mqstore_sending_functions();
