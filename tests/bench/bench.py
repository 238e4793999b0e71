"""The benchmark behind docs/performance.md. Run it with ./dev bench."""
import argparse
import tempfile
from pathlib import Path

import scale
import shapes
from versus import Versus

parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
parser.add_argument("--messages", type=int, default=5_000_000)
parser.add_argument("--rounds", type=int, default=3, help="medians are taken over these")
parser.add_argument("--no-java", action="store_true", help="compare only with the floor")
parser.add_argument("--scale", action="store_true",
                    help="instead, try ten times the messages, and 10,000 queues (needs 40 GB)")
parser.add_argument("--shapes", action="store_true",
                    help="instead, try many queues and groups, damage, and hard look-ups")
parser.add_argument("--directory", help="on the disk to measure (default: the temporary one)")
options = parser.parse_args()

with tempfile.TemporaryDirectory(prefix="mqstore-bench-", dir=options.directory) as directory:
    if options.scale:
        scale.run(Path(directory), options.messages)
    elif options.shapes:
        shapes.run_all(Path(directory), options.messages)
    else:
        Versus(Path(directory), not options.no_java).run(options.messages, options.rounds)
