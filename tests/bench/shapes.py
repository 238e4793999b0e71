"""Stores that are not small, warm and healthy. Each job is held against another in the same run."""
import os
import shutil
import statistics
import time

from measure import Workload, disk_bytes, log_bytes, mqstore, remove, run

MIB = 1 << 20
GROUPS_PER_MILLION = 300_000


def median_seconds(*arguments, **options):
    return statistics.median(mqstore(*arguments, **options).seconds for _ in range(3))


def row(job, against, ours, theirs, remark=""):
    print(f"| {job} | {ours:.3g} s | {against} | {theirs:.3g} s | {ours / theirs:.2f} | {remark} |",
          flush=True)


def make(store, workload, *options, copies=1):
    messages = workload.write(store.with_suffix(".jsonl"))
    mqstore("append", store, *options, *[messages] * copies)
    remove(messages)
    return store


def write_zeros(store, at, size):
    with open(min((store / "commitlog").iterdir()), "r+b") as segment:
        segment.seek(at)
        segment.write(bytes(size))
    os.sync()


def seconds_to_open_queue_files(store):
    start = time.perf_counter()
    for directory, _, names in os.walk(store / "consumequeue"):
        for name in names:
            os.close(os.open(os.path.join(directory, name), os.O_RDONLY))
    return time.perf_counter() - start


def many_queues(plain, messages):
    queues = min(10000, messages // 1000 * 100)
    store = make(plain.with_name("queues"), Workload(messages, topics=100, queues=queues))
    row(f"`verify`, {queues:,} queues", "16 queues", median_seconds("verify", store),
        median_seconds("verify", plain))
    row(f"`stat`, {queues:,} queues", "opening their files", median_seconds("stat", store),
        statistics.median(seconds_to_open_queue_files(store) for _ in range(3)))
    remove(store)


def missing_key(plain, messages):
    small = make(plain.with_name("small"), Workload(messages // 10))
    for job, topic in (("A key that is not there", []), ("The same, with `-t`", ["-t", "topic0"])):
        row(job, "a tenth of the log",
            *(median_seconds("dump", store, *topic, "-k", "absent", code=1)
              for store in (plain, small)))
    remove(small)


def selectors(plain):
    every = median_seconds("dump", plain)
    for options in (["--format", "csv"], ["--encoding", "GBK"], ["--redact"],
                    ["--where", "body.a IS NULL"], ["--grep", "lazy.*fox"]):
        row(f"`dump {' '.join(options[:2])}`", "`dump`", median_seconds("dump", plain, *options),
            every)


def one_lost_page(plain):
    replica = plain.with_name("replica")
    run("cp", "-r", plain, replica)
    verify = median_seconds("verify", plain)
    write_zeros(plain, 4096, 4096)

    def repair_and_undo(options):
        seconds = mqstore("repair", plain, *options, "--execute").seconds
        undo_bytes = disk_bytes(plain / "mqstore/repair")
        mqstore("repair", plain, "--undo")
        return seconds, undo_bytes

    for job, options in (("Healing one page", ["--from", replica]), ("Repair of one page", [])):
        seconds, undo_bytes = statistics.median(repair_and_undo(options) for _ in range(3))
        row(job, "`verify`", seconds, verify, f"undo data: {undo_bytes / MIB:.1f} MiB")
    remove(replica)


def zeroed_segment(plain, messages):
    size = max(log_bytes(plain) * 3 // 4 // MIB, 1) * MIB
    store = make(plain.with_name("zeros"), Workload(messages), "--segment-size", size)
    healthy = median_seconds("verify", store)
    write_zeros(store, 0, size)
    row(f"`verify`, a segment of {size // MIB} MiB of zeros", "undamaged",
        median_seconds("verify", store, code=1), healthy)
    remove(store)


def hot_key(store, messages):
    lines = store.with_suffix(".txt")
    lines.write_text("x\n" * messages)
    mqstore("append", store, lines, "-t", "t", "-k", "hot")
    look_up = ["dump", store, "-t", "t", "-k", "hot", "--limit", 1]
    row("A key of every message, `--limit 1`", "`--scan`", median_seconds(*look_up),
        median_seconds(*look_up, "--scan"))


def many_groups(store, messages):
    groups = min(messages, 1_000_000) * GROUPS_PER_MILLION // 1_000_000
    rows = ",".join(f'"t@group{n}":{{0:{n % 99},1:{n % 999},2:{n % 4999},3:4}}'
                    for n in range(groups))
    (store / "config/consumerOffset.json").write_text(f'{{"offsetTable":{{{rows}}}}}')
    for command, *options in (["stat"], ["verify"], ["offsets", "-g", "group7"]):
        cost = mqstore(command, store, *options, watch_heap=True)
        print(f"| `{' '.join([command, *options[:1]])}`, {groups:,} groups | {cost.seconds:.3g} s "
              f"| | | | heap: {cost.heap_bytes / MIB:.0f} MiB |", flush=True)


def run_all(directory, messages):
    print(f"\n{messages:,} messages\n\n| Job | Time | Against | Time | Ratio | |\n"
          "|---|--:|---|--:|--:|---|")
    plain = make(directory / "plain", Workload(messages))
    many_queues(plain, messages)
    missing_key(plain, messages)
    selectors(plain)
    zeroed_segment(plain, messages)
    one_lost_page(plain)
    shutil.rmtree(plain)
    hot_key(directory / "hot", messages)
    many_groups(directory / "hot", messages)
