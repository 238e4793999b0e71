"""A read-only FUSE view of a directory, in which chosen reads fail with EIO as on a bad disk."""
import contextlib
import ctypes
import errno
import os
import struct
import threading

import pytest

LOOKUP, FORGET, GETATTR, OPEN, READ, STATFS, RELEASE, FLUSH = 1, 2, 3, 14, 15, 17, 18, 25
INIT, OPENDIR, READDIR, RELEASEDIR, INTERRUPT, BATCH_FORGET = 26, 27, 28, 29, 36, 42
REQUEST, REPLY = struct.Struct("<IIQQ16x"), struct.Struct("<IiQ")
MS_RDONLY, MNT_DETACH = 1, 2


class View:
    def __init__(self, directory, faults):
        self.nodes = {1: directory}
        self.faults = {directory / name: fault for name, fault in faults.items()}

    def attributes(self, node):
        status = self.nodes[node].stat()
        return struct.pack("<4Q Q 8x 12x 5I 8x", node, status.st_size, status.st_blocks, 0,
                           int(status.st_mtime), status.st_mode, 1, 0, 0, 0)

    def look_up(self, path):
        if self.faults.get(path) == "stat":
            raise OSError(errno.EIO, "bad inode")
        node = path.stat().st_ino + 1
        self.nodes[node] = path
        return struct.pack("<Q32x", node) + self.attributes(node)

    def read(self, path, at, size):
        bad = self.faults.get(path)
        if isinstance(bad, range) and at < bad.stop and bad.start < at + size:
            raise OSError(errno.EIO, "bad sector")
        with open(path, "rb") as file:
            return os.pread(file.fileno(), size, at)

    @staticmethod
    def list(path, at):
        name = b"".join(sorted(os.listdir(bytes(path)))[at:at + 1])
        return name and struct.pack("<QQII", 1, at + 1, len(name), 0) + name + bytes(-len(name) % 8)

    def answer(self, operation, node, arguments):
        if operation == INIT:
            return struct.pack("<II12xI", 7, 22, 4096)
        if operation == STATFS:
            return bytes(80)
        path = self.nodes[node]
        if operation == LOOKUP:
            return self.look_up(path / os.fsdecode(arguments.rstrip(b"\0")))
        if operation == GETATTR:
            return bytes(16) + self.attributes(node)
        if operation in (OPEN, OPENDIR):
            if self.faults.get(path) == "open":
                raise OSError(errno.EIO, "bad inode")
            return bytes(16)
        if operation in (READ, READDIR):
            at, size = struct.unpack_from("<8xQI", arguments)
            return self.read(path, at, size) if operation == READ else self.list(path, at)
        if operation in (RELEASE, RELEASEDIR, FLUSH):
            return b""
        raise OSError(errno.ENOSYS, "not served")

    def serve(self, device):
        while True:
            try:
                request = os.read(device, 1 << 17)
            except FileNotFoundError:  # The request was interrupted.
                continue
            except OSError:  # Unmounted.
                return
            _, operation, serial, node = REQUEST.unpack_from(request)
            if operation in (FORGET, BATCH_FORGET, INTERRUPT):
                continue
            try:
                code, body = 0, self.answer(operation, node, request[REQUEST.size:])
            except OSError as error:
                code, body = -error.errno, b""
            except KeyError:
                code, body = -errno.ENOSYS, b""
            with contextlib.suppress(FileNotFoundError):
                os.write(device, REPLY.pack(REPLY.size + len(body), code, serial) + body)


@contextlib.contextmanager
def failing_disk(directory, faults):
    """Yields the view's path. `faults` gives, by relative name, a byte range, "open" or "stat"."""
    point = directory.with_name("failing")
    point.mkdir(exist_ok=True)
    libc = ctypes.CDLL(None, use_errno=True)
    try:
        device = os.open("/dev/fuse", os.O_RDWR)
        options = f"fd={device},rootmode=40000,user_id={os.getuid()},group_id={os.getgid()}"
        if libc.mount(b"failing", bytes(point), b"fuse", MS_RDONLY, options.encode()) != 0:
            os.close(device)
            raise OSError(os.strerror(ctypes.get_errno()))
    except OSError as error:
        pytest.skip(f"READ ERRORS OF A REAL MOUNT ARE NOT TESTED: cannot use FUSE here: {error}")
    server = threading.Thread(target=View(directory, faults).serve, args=[device], daemon=True)
    server.start()
    try:
        yield point
    finally:
        libc.umount2(bytes(point), MNT_DETACH)
        server.join()
        os.close(device)
