"""Tries many seeds, and prints those on which mqstore and a broker disagree."""

import argparse
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from harness import RELEASES, Release, servers

from .trial import Judge


def try_seeds(version, arguments):
    """Returns how many disagree."""
    servers.use_ports_of(RELEASES.index(version))
    failures, seen = 0, Counter()
    with tempfile.TemporaryDirectory() as work, Release(version, Path(work)) as rocketmq:
        with Judge(rocketmq, Path(work), arguments.patience) as judge:
            for seed in arguments.seeds:
                trial = judge.try_seed(seed, arguments.whole)
                failures += bool(trial.disagreements)
                seen += trial.seen
                if trial.disagreements or arguments.verbose:
                    print(f"{version} seed {seed}: {trial}", flush=True)
    print(f"{version}: {failures} of {len(arguments.seeds)} cases disagree",
          *(f"{count:9} {what}" for what, count in sorted(seen.items())), sep="\n", flush=True)
    return failures


def seeds(text):
    spans = ([int(end) for end in span.split("-")] for span in text.split(","))
    return [seed for span in spans for seed in range(span[0], span[-1] + 1)]


def main():
    parser = argparse.ArgumentParser(prog="./dev judge", description=__doc__)
    parser.add_argument("seeds", nargs="?", type=seeds, default="1-400", help="such as 7,20-29")
    parser.add_argument("--release", action="append", choices=RELEASES, help="default: all")
    parser.add_argument("--whole", action="store_true", help="start whole brokers, which is slow")
    parser.add_argument("--verbose", action="store_true", help="print the cases that agree too")
    parser.add_argument("--patience", type=int, default=20, metavar="SECONDS",
                        help="how long a broker may take to deliver (default: 20)")
    arguments = parser.parse_args()
    versions = arguments.release or RELEASES
    with ProcessPoolExecutor(len(versions)) as pool:
        return int(sum(pool.map(try_seeds, versions, [arguments] * len(versions))) > 0)


if __name__ == "__main__":
    sys.exit(main())
