#pragma once

#include <span>

#include "libstore/export/fields.hpp"

namespace mqstore {

/// One field a line and the whole body, for people. Nothing in it can drive a terminal.
void write_long_form(Buffer& out, std::span<Field> fields, const ShownMessage& message);

}  // namespace mqstore
