"""Running the program on a pseudo-terminal."""
import contextlib
import os
import pty
import subprocess
import termios
import unicodedata

from support import MQSTORE


def on_terminal(*arguments, columns=80, **variables):
    """What the program writes to a terminal of that width."""
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (24, columns))
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    written = b""
    with subprocess.Popen([MQSTORE, *map(str, arguments)], stdout=device, env=environment):
        os.close(device)
        with contextlib.suppress(OSError):  # Linux ends a terminal with EIO.
            while piece := os.read(screen, 65536):
                written += piece
    os.close(screen)
    return written.decode()


def cells(text):
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
