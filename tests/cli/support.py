"""Running the program, and reading fixtures and what RocketMQ says they hold."""
import base64
import hashlib
import ipaddress
import json
import os
import subprocess
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
MQSTORE = os.environ.get("MQSTORE", str(PROJECT / "build/bin/mqstore"))
# Package builds set it, and it changes what the program writes.
os.environ.pop("SOURCE_DATE_EPOCH", None)
STORES = sorted(path.name.removesuffix(".tar.zst") for path in PROJECT.glob("testdata/*.tar.zst"))
TINY = ["--segment-size", "64KiB", "--queue-file-entries", "10",
        "--index-slots", "20", "--index-entries", "80"]


class Result:
    def __init__(self, process):
        self.code = process.returncode
        self.raw = process.stdout
        self.out = process.stdout.decode(errors="replace")
        self.err = process.stderr.decode()

    @property
    def json(self):
        return json.loads(self.raw)

    @property
    def lines(self):
        return [json.loads(line) for line in self.raw.splitlines()]


def mqstore(*arguments, stdin=b"", code=0, **options):
    """Runs the program and checks its exit code, unless `code` is None."""
    result = Result(subprocess.run(
        [MQSTORE, *map(str, arguments)], input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True, timeout=120, **options))
    assert code is None or result.code == code, f"exit {result.code}: {result.err}"
    return result


def start(*arguments, **options):
    """Starts the program with a pipe on each stream."""
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    return subprocess.Popen([MQSTORE, *map(str, arguments)], **{**pipes, **options})


def eventually(condition):
    """Waits for what another process is about to do."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it did not happen within a minute"
        time.sleep(0.02)


def jsonl(messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


class Fixture:
    """A private copy of testdata/NAME.tar.zst."""

    def __init__(self, name, directory):
        directory.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "--zstd", "--no-same-owner", "-xf",
                        PROJECT / f"testdata/{name}.tar.zst", "-C", directory], check=True)
        self.root = directory / Path(name).name
        self.store = self.root / "store"
        self.conf = self.root / "broker.conf"

    def truth(self, name, suffix=".jsonl"):
        text = (self.root / f"truth/{name}{suffix}").read_bytes()
        return [json.loads(line) for line in text.splitlines()]


def body_of(message):
    if "body" in message:
        return message["body"].encode()
    return base64.b64decode(message["bodyBase64"])


def as_dumped(truth):
    """The object that `dump` must print for a line of truth/messages.jsonl."""
    message = dict(truth)
    for field in ("bornHost", "storeHost"):
        address, port = message[field].rsplit(":", 1)
        if ":" in address:
            message[field] = f"[{ipaddress.ip_address(address.strip('[]'))}]:{port}"
    try:
        message["body"] = body_of(truth).decode()
        del message["bodyBase64"]
    except UnicodeDecodeError:
        pass
    properties = message["properties"]
    if "UNIQ_KEY" in properties:
        message["msgId"] = properties["UNIQ_KEY"]
    if "TAGS" in properties:
        message["tags"] = properties["TAGS"]
    if "KEYS" in properties:
        message["keys"] = [key for key in properties["KEYS"].split(" ") if key]
    return message


def digest(path):
    """Of a file's size and non-zero blocks, so that sparse gigabytes cost nothing."""
    block, size = 4096, path.stat().st_size
    result = hashlib.sha1(str(size).encode())
    with open(path, "rb", buffering=0) as file:
        at = 0
        while at < size:
            try:
                at = os.lseek(file.fileno(), at, os.SEEK_DATA) // block * block
            except OSError:
                break
            data = os.pread(file.fileno(), block, at)
            if data.strip(b"\0"):
                result.update(b"%d:" % at + data)
            at += block
    return result.hexdigest()


def contents(directory):
    """Every file below `directory`, by relative name."""
    return {str(path.relative_to(directory)): digest(path)
            for path in sorted(directory.rglob("*")) if path.is_file()}


def broker_files(store):
    """contents(), without mqstore's own files and the lock."""
    return {name: one for name, one in contents(store).items()
            if not name.startswith(("mqstore/", "lock"))}


def fault_codes(store, *options):
    """Of the errors and warnings that `verify` finds."""
    findings = mqstore("verify", store, *options, "--json", code=None).json["findings"]
    return {finding["code"] for finding in findings if finding["severity"] != "note"}


def snapshot(directory):
    """Contents and modification times, of folders too."""
    times = {str(path): path.stat().st_mtime_ns for path in [directory, *directory.rglob("*")]}
    return contents(directory), times


def patch(path, at, data):
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(data)


def patch_log(store, offset, data):
    size = min((store / "commitlog").iterdir()).stat().st_size
    patch(store / "commitlog" / f"{offset - offset % size:020d}", offset % size, data)
