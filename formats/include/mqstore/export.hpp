#pragma once

/// Marks what the shared libraries export. Everything else is private and may change.
#define MQSTORE_API __attribute__((visibility("default")))
