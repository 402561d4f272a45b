"""The command line. It exits with status 1 if any case failed."""

import argparse
import os
import signal
import sys

from support.cluster import Cluster

from . import clock, deferred, delta, online, recursion, shapes, sketch, tpch, upkeep
from .report import Report
from .server import SETTINGS, Server

BENCHMARKS = {"tpch": tpch, "recursion": recursion, "upkeep": upkeep, "deferred": deferred,
              "clock": clock, "shapes": shapes, "sketch": sketch, "delta": delta, "online": online}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description="Measure incremental views.")
    commands = parser.add_subparsers(dest="benchmark", required=True)
    for name, module in BENCHMARKS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__,
                                                 formatter_class=argparse.ArgumentDefaultsHelpFormatter))
    options = parser.parse_args()

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Unwind, so that the server is removed.
    report = Report()
    settings = {"fsync": "off", **SETTINGS, **dict(options.set)}
    with Cluster(settings) as cluster:
        server = Server(cluster)
        print(f"# {' '.join(sys.argv[1:])}\n\nPostgreSQL {server.value('SHOW server_version')}, {os.cpu_count()} cores,"
              f" {', '.join(f'{name}={value}' for name, value in settings.items())}.", flush=True)
        BENCHMARKS[options.benchmark].run(server, options, report)
    for failure in report.failures:
        print(f"failed: {failure}", file=sys.stderr)
    return 1 if report.failures else 0


if __name__ == "__main__":
    sys.exit(main())
