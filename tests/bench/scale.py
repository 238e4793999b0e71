"""Whether time per message and memory stay put as the log, and the number of queues, grow."""
import statistics

from measure import Workload, disk_bytes, log_bytes, mqstore, queue_files_floor, remove

MIB = 1 << 20


def measure_store(directory, workload, copies):
    """Costs by job, for a store of `copies` times the workload."""
    store, one_line = directory / "store", directory / "line"
    messages = workload.write(directory / "messages.jsonl")
    one_line.write_text("one more\n")
    remove(store)
    costs = {"append": mqstore("append", store, *[messages] * copies, watch_heap=True)}
    remove(messages, store / "consumequeue", store / "index")
    for job in ("reput", "rebuild-index", "verify", "dump", "dump-cq", "stat --by tag",
                "replay --dry-run", "offsets --clamp", "trace -k order-0", "trim",
                "erase -k order-0", "verify --preflight"):
        command, *options = job.split()
        costs[job] = mqstore(command, store, *options, watch_heap=True)
    costs["diff with itself"] = mqstore("diff", store, store, watch_heap=True)
    costs["copy"] = mqstore("copy", store, directory / "copy", watch_heap=True)
    remove(directory / "copy")
    costs["floor: `cp` of the queue files"] = queue_files_floor(store, directory / "copy")
    disk_share = disk_bytes(store) / log_bytes(store)

    quick = {"look-up by key": ["dump", store, "-t", "topic0", "-k", "order-0", "--limit", 1],
             "stat": ["stat", store],
             "one-line append": ["append", store, one_line, "-t", "topic0"]}
    for job, arguments in quick.items():
        costs[job] = mqstore(*arguments, watch_heap=True)
        costs[job].seconds = statistics.median(mqstore(*arguments).seconds for _ in range(5))

    replica = directory / "replica"
    costs["resync of a new replica"] = mqstore("resync", replica, "--from", store, "--execute",
                                               watch_heap=True)
    with open(min((store / "commitlog").iterdir()), "r+b") as segment:
        segment.seek(4096)
        segment.write(bytes(4096))
    costs["healing one lost page"] = mqstore("repair", store, "--from", replica, "--execute",
                                             watch_heap=True)
    remove(replica)
    mqstore("repair", store, "--undo")
    costs["repair of one lost page"] = mqstore("repair", store, "--execute", watch_heap=True)
    remove(store)
    return costs, disk_share


def run(directory, messages):
    queues = min(10000, messages // 10 // 100 * 100)
    stores = {
        f"{messages:,} messages": measure_store(directory, Workload(messages), 1),
        f"{10 * messages:,} messages": measure_store(directory, Workload(messages), 10),
        f"{messages:,} in {queues:,} queues":
            measure_store(directory, Workload(messages, topics=100, queues=queues), 1)}
    print(f"\n| Job: time, peak heap | {' | '.join(stores)} |\n|---|--:|--:|--:|")
    columns = list(stores.values())
    for job in columns[0][0]:
        cells = [f"{costs[job].seconds:.3g} s, {costs[job].heap_bytes / MIB:.0f} MiB"
                 for costs, _ in columns]
        print(f"| {job} | {' | '.join(cells)} |")
    print(f"| disk used / log | {' | '.join(f'{share:.2f}' for _, share in columns)} |")
