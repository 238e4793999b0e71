"""Where brokers run: in a container's overlayfs, and on a kernel as old as Linux 3.10."""
import ctypes
import errno
import fcntl
import platform
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

import damage
from support import TINY, contents, eventually, mqstore, start

LOAD, IF_EQUAL, IF_ABOVE, RETURN, ALLOW, FAIL = 0x20, 0x15, 0x25, 0x06, 0x7FFF0000, 0x50000
# The number of fcntl, and of the last system call that Linux 3.10 has.
FCNTL, LAST_CALL = {"x86_64": (72, 313), "aarch64": (25, 273)}.get(platform.machine(), (0, 0))
needs_filter = pytest.mark.skipif(not FCNTL, reason="AN OLD KERNEL IS NOT TESTED on this processor")


def old_kernel():
    """Makes this process get the errors of Linux 3.10: no renameat2, no OFD locks, and so on."""
    rules = [(LOAD, 0, 0, 0),
             (IF_ABOVE, 0, 1, LAST_CALL), (RETURN, 0, 0, FAIL | errno.ENOSYS),
             (IF_EQUAL, 0, 4, FCNTL), (LOAD, 0, 0, 24),
             (IF_ABOVE, 0, 2, fcntl.F_OFD_GETLK - 1), (IF_ABOVE, 1, 0, fcntl.F_OFD_SETLKW),
             (RETURN, 0, 0, FAIL | errno.EINVAL),
             (RETURN, 0, 0, ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    program = struct.pack("HP", len(rules), ctypes.addressof(code))
    prctl, zero = ctypes.CDLL(None).prctl, ctypes.c_ulong(0)
    no_new_privileges, set_seccomp = 38, 22
    assert prctl(no_new_privileges, ctypes.c_ulong(1), zero, zero, zero) == 0
    assert prctl(set_seccomp, ctypes.c_ulong(2), program, zero, zero) == 0


def on_old_kernel(*arguments, **options):
    return mqstore(*arguments, preexec_fn=old_kernel, **options)


def lock_as_broker(file):
    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1)


@needs_filter
def test_every_writer_works_on_an_old_kernel(unpack, tmp_path):
    victim = damage.Victim(unpack("broker-4.9.8").store)
    damage.KINDS["flipped_body"](victim, 0.5)
    on_old_kernel("repair", victim.store, "--output", tmp_path / "copy")
    victim.assert_repaired(tmp_path / "copy")
    for command, *options in (["repair", "--execute"], ["repair", "--undo"],
                              ["repair", "--execute"], ["rebuild-index"], ["reput", "--rebuild"],
                              ["append", "-t", "new"], ["verify"]):
        on_old_kernel(command, victim.store, *options, stdin="one\n")
    assert len(on_old_kernel("dump", victim.store, "-t", "new").lines) == 1


@needs_filter
def test_an_old_kernel_shows_a_running_broker(store):
    mqstore("append", store, "-t", "t", *TINY, stdin="one\n")
    with open(store / "lock", "r+") as lock:
        lock_as_broker(lock)
        on_old_kernel("append", store, "-t", "t", stdin="two\n", code=3)
        on_old_kernel("repair", store, code=3)
        findings = on_old_kernel("verify", store, "--json").json["findings"]
        assert "in-use" in [finding["code"] for finding in findings]


@needs_filter
def test_a_writer_on_an_old_kernel_keeps_others_out(store):
    mqstore("append", store, "-t", "t", *TINY, stdin="one\n")
    (store / "mqstore/closed").unlink()  # So that it checks the whole store under its lock.
    with start("append", store, "-t", "t", preexec_fn=old_kernel) as writer:
        eventually(lambda: writer.stdin.write(b"two\n") and not writer.stdin.flush()
                   and (store / "abort").exists())
        with open(store / "lock", "r+") as lock, pytest.raises(OSError):
            lock_as_broker(lock)
        assert "another mqstore" in on_old_kernel("append", store, "-t", "t", "--wait", 0,
                                                  stdin="three\n", code=3).err
        writer.communicate()
    assert writer.returncode == 0


@pytest.fixture
def in_lower_layer(tmp_path):
    """in_lower_layer(DIRECTORY) shows it through an overlayfs, in a mount namespace of its own."""
    holders = []

    def mount(lower):
        top = tmp_path / "overlay"
        top.mkdir()
        script = ('mount -t tmpfs layers "$1" && cd "$1" && mkdir upper work merged && mount -t '
                  'overlay -o "lowerdir=$0,upperdir=upper,workdir=work,userxattr" layered merged '
                  '&& echo mounted && read -r _')
        holders.append(subprocess.Popen(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", script, lower, top], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
        said = holders[0].stdout.readline().strip()
        if said != "mounted":
            pytest.skip(f"OVERLAYFS IS NOT TESTED: cannot mount one here: {said}")
        merged = Path(f"/proc/{holders[0].pid}/root{top}/merged")
        with pytest.raises(OSError, match="cross-device"):
            (merged / "commitlog").rename(merged / "other")
        return merged

    yield mount
    for holder in holders:
        holder.communicate()


def test_every_writer_works_in_a_lower_layer(unpack, in_lower_layer):
    lower = unpack("broker-4.9.8-killed").store
    store = in_lower_layer(lower)
    for command, *options in (["rebuild-index"], ["reput", "--rebuild"], ["append", "-t", "new"]):
        mqstore(command, store, *options, stdin="one\n")
    shutil.rmtree(store / "consumequeue")
    mqstore("reput", store)
    mqstore("verify", store)
    assert len(mqstore("dump", store).lines) == len(mqstore("dump", lower).lines) + 1


def test_a_repair_in_a_lower_layer_can_be_undone_and_done_again(unpack, in_lower_layer):
    victim = damage.Victim(unpack("broker-4.9.8").store)
    damage.KINDS["flipped_body"](victim, 0.5)
    damaged = contents(victim.store)
    mqstore("repair", victim.store, "--execute")
    store = in_lower_layer(victim.store)
    mqstore("repair", store, "--undo")
    assert contents(store) == damaged
    mqstore("repair", store, "--execute")
    victim.assert_repaired(store)
