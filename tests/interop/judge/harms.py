"""A store held in memory, and the harm that a seed does to its files and settings."""

import os
import re

from damage import PAGE

# Pattern and weight. The first pattern that matches claims a file.
FAMILIES = {r"commitlog/": 8, r"consumequeue/(SCHEDULE|RMQ_SYS|rmq_sys)": 2, r"consumequeue/": 2,
            r"consumequeue_ext/": 3, r"timerlog/": 3, r"timerwheel": 1.5, r"config/timer": 2,
            r"config/(topics|consumerOffset|delayOffset)": 3, r"config/": 2, r"index/": 1,
            r"checkpoint": 1, r"": 1}
WAYS = {"delete": 3, "cut": 3, "zero a page of": 3, "garble": 4, "leave stale": 3, "zero": 1,
        "delete the folder of": 1}

# Settings that an operator may choose. They stay for the repair, and for the start after it.
CHOICES = [
    {"checkCRCOnRecover": "false"}, {"commitLogRecoverMaxNum": "30"},
    {"commitLogRecoverMaxNum": "2"}, {"messageIndexSafe": "true"}, {"messageIndexEnable": "false"},
    {"enableAcceleratedRecovery": "true"}, {"indexFileWriteEnable": "false"},
    {"checkCommitLogOffsetOnRecover": "true"}, {"flushDiskType": "SYNC_FLUSH"},
    {"mapedFileSizeConsumeQueue": "300000"}, {"enableMultiDispatch": "true"},
    {"maxMessageSize": "4M"}, {"enableLmq": "yes"},
]
# Settings that do not fit the store. None leaves the key out.
MISTAKES = [{key: value} for key, values in {
    "mappedFileSizeCommitLog": [None, "32768", "16384 ", "16K"],
    "mappedFileSizeConsumeQueue": [None, "800", "400 # entries"],
    "mappedFileSizeTimerLog": [None, "4096"], "mappedFileSizeConsumeQueueExt": ["2048"],
    "maxHashSlotNum": ["50", "200"], "maxIndexNum": ["200", "800"], "timerPrecisionMs": ["500"],
    "storePathCommitLog": ["ROOT/unmounted", "ROOT/commitlog ", "ROOT"],
    "forceVerifyPropCRC": ["true"], "messageDelayLevel": ["1s 30x 5h", "1s 30m 5h "],
}.items() for value in values]


class File:
    """Its size, and by number those pages that are not all zeros."""

    def __init__(self, size, pages):
        self.size, self.pages = size, pages

    @classmethod
    def read(cls, path):
        data = path.read_bytes()
        zeros = bytes(PAGE)
        return cls(len(data), {at // PAGE: page for at in range(0, len(data), PAGE)
                               if not zeros.startswith(page := data[at:at + PAGE])})

    def __bytes__(self):
        return b"".join(self._page(number) for number in range(-(-self.size // PAGE)))[:self.size]

    def used_position(self, pick):
        if not self.pages:
            return pick.randrange(self.size or 1)
        number = pick.choice(sorted(self.pages))
        return number * PAGE + pick.randrange(len(self.pages[number].rstrip(b"\0")) or 1)

    def overwritten(self, at, data):
        pages = dict(self.pages)
        while data:
            number, within = divmod(at, PAGE)
            part, data, page = data[:PAGE - within], data[PAGE - within:], self._page(number)
            pages[number] = page[:within] + part + page[within + len(part):]
            at += len(part)
        return File(self.size, pages)

    def write(self, path, millis):
        with path.open("wb", buffering=0) as file:
            for number, page in self.pages.items():
                os.pwrite(file.fileno(), page, number * PAGE)
            file.truncate(self.size)
        os.utime(path, (millis / 1000, millis / 1000))

    def _page(self, number):
        return self.pages.get(number, b"").ljust(PAGE, b"\0")


def read_files(store):
    return {str(path.relative_to(store)): File.read(path)
            for path in sorted(store.rglob("*")) if path.is_file()}


def write_files(files, store, millis):
    for folder in {os.path.dirname(name) for name in files}:
        (store / folder).mkdir(parents=True, exist_ok=True)
    for name, file in files.items():
        file.write(store / name, millis)


def harm_a_file(files, stale, pick):
    """Changes `files`, and says how."""
    families = {}
    for name in files:
        families.setdefault(next(one for one in FAMILIES if re.match(one, name)), []).append(name)
    family, = pick.choices(list(families), [FAMILIES[one] for one in families])
    # A crash hurts the newest files most.
    name = pick.choice(families[family][-3:] if family in ("commitlog/", "timerlog/")
                       and pick.random() < 0.5 else families[family])
    way, = pick.choices(list(WAYS), WAYS.values())
    names = [name]
    if way == "delete the folder of" and "/" in name:
        for other in [one for one in files if one.startswith(os.path.dirname(name) + "/")]:
            del files[other]
        return f"{way} {name}"
    if name + ".bak" in files and pick.random() < 0.6:
        names.append(name + ".bak")
    return f"{way} " + " and ".join(_harm(files, stale, one, way, pick) for one in names)


def _harm(files, stale, name, way, pick):
    file = files.pop(name)
    at = file.used_position(pick)
    if way == "cut":
        files[name] = File(pick.choice([0, at, at, at // PAGE * PAGE]), file.pages)
        return f"{name} to {files[name].size}"
    if way == "zero a page of":
        files[name] = file.overwritten(at // PAGE * PAGE, bytes(PAGE))
        return f"{name} at {at // PAGE * PAGE}"
    if way == "garble":
        count = pick.choice([1, 8, 64, 512])
        files[name] = file.overwritten(at, pick.randbytes(count))
        return f"{name} at {at}+{count}"
    if way == "zero":
        files[name] = File(file.size, {})
    elif way == "leave stale" and name in stale:
        files[name] = stale[name]
    return name
