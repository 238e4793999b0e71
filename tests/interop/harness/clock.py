"""A wall clock that a test sets, for brokers and for mqstore."""

import os
import struct
import time

from .jvm import PROJECT, ToolError

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000


def despite_a_disconnection(read):
    """Soon after its clock has jumped, a broker closes each connection as idle."""
    try:
        return read()
    except ToolError:
        return read()


class Clock:
    """Processes started with `environment` follow it. It keeps running. Times are milliseconds."""

    def __init__(self, path):
        self._path = path
        self._shift = 0
        path.write_bytes(bytes(8))
        self.environment = {**os.environ, "SHIFTED_CLOCK": str(path),
                            "LD_PRELOAD": str(PROJECT / "target" / "shifted_clock.so")}

    def now(self):
        return time.time_ns() // 1_000_000 + 1000 * self._shift

    def advance(self, millis):
        self._shift += millis // 1000
        with self._path.open("r+b") as file:
            file.write(struct.pack("q", self._shift))

    def set(self, millis):
        self.advance(millis - self.now())
