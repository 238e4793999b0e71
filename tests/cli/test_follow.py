"""`dump --follow` beside a writer."""
import contextlib
import json
import shutil
import signal

from support import TINY, mqstore, start


def append(store, numbers, topic="t"):
    mqstore("append", store, *TINY, "-t", topic, stdin="".join(f"{n:0500}\n" for n in numbers))


@contextlib.contextmanager
def following(store, *arguments):
    with start("dump", store, "--follow", *arguments) as process:
        try:
            yield process
        finally:
            process.kill()


def read(process, count):
    return [int(json.loads(process.stdout.readline())["body"]) for _ in range(count)]


def test_goes_on_through_new_segments_until_a_signal(store):
    append(store, range(200))
    with following(store, "-t", "t", "--last", 2) as process:
        assert read(process, 2) == [198, 199]
        append(store, range(50), topic="other")
        append(store, range(200, 600))
        assert read(process, 400) == list(range(200, 600))
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30) == (b"", b"") and process.returncode == 0


def test_says_what_expired_before_it_was_read(store):
    append(store, range(10))
    with following(store) as process:
        read(process, 10)
        process.send_signal(signal.SIGSTOP)
        append(store, range(10, 500))
        for segment in sorted((store / "commitlog").iterdir())[:3]:
            segment.unlink()
        left = [int(message["body"]) for message in mqstore("dump", store).lines]
        process.send_signal(signal.SIGCONT)
        seen = read(process, 1)
        while seen[-1] != 499:
            seen += read(process, 1)
        # It may still have the segment that it was in.
        assert seen[-len(left):] == left and seen == sorted(set(seen)) and len(seen) < 490
        process.terminate()
        assert b"expired before they could be read" in process.communicate(timeout=30)[1]


def test_waits_for_a_key_and_ends_at_the_limit(store):
    append(store, range(3))
    with following(store, "-k", "late", "--limit", 1, "--format", "body") as process:
        mqstore("append", store, "-t", "new", "-k", "late", stdin="here\n")
        assert process.communicate(timeout=30) == (b"here\n", b"") and process.returncode == 0


def test_ends_once_the_end_time_has_passed(store):
    append(store, range(3))
    assert mqstore("dump", store, "--follow", "-e", "now", "--count").out == "3\n"


def test_sees_a_segment_that_was_replaced_by_rename(store, tmp_path):
    append(store, range(3))
    longer = shutil.copytree(store, tmp_path / "longer")
    append(longer, range(3, 6))
    with following(store, "--limit", 6) as process:
        assert read(process, 3) == [0, 1, 2]
        [segment] = (longer / "commitlog").iterdir()
        segment.rename(store / "commitlog" / segment.name)
        assert process.wait(timeout=30) == 0
        assert read(process, 3) == [3, 4, 5]
