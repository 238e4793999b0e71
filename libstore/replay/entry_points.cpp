#include "libstore/replay/entry_points.hpp"

const mqstore::SendingFunctions* mqstore_sending_functions() {
  static constexpr mqstore::SendingFunctions kFunctions{mqstore::send_input,
                                                        mqstore::replay_messages};
  return &kFunctions;
}
