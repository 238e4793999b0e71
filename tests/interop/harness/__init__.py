"""Runs real RocketMQ for the tests. See ../README.md."""

from support import body_of

from .client import RequestFailed
from .jvm import ToolError, wait_until
from .release import RELEASES, Release
from .servers import DidNotStart, read_conf

__all__ = [
    "DidNotStart", "RELEASES", "Release", "RequestFailed", "ToolError", "body_of", "read_conf",
    "wait_until",
]
