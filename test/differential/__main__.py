"""The command line. It exits with status 1 if anything failed."""

import argparse
import functools
import signal
import sys

import psycopg2

from support.cluster import ClusterError

from .campaign import Campaign, Options
from .case import ENGINES
from .maintenance import COMMANDS
from .recipe import FEATURES, THEMES
from .scope import Level


def setting(text):
    name, value = text.split("=", 1)
    return name, value.replace("'", "''")


def main():
    parser = argparse.ArgumentParser(prog="python3 -m differential", description="Compare random incremental views "
                                     "with their queries after random transactions, on a private server.")
    add = parser.add_argument
    add("--seed", type=int, default=Options.seed)
    add("--views", type=int, default=Options.views, help="how many views to test (default: %(default)s)")
    add("--grammar", choices=[level.name.lower() for level in Level], default=Options.level.name.lower(),
        help="each includes the one before (default: %(default)s)")
    add("--concurrent", action="store_true", help="several writers, maintenance commands, and a reader that compares")
    add("--hot", type=float, default=0.3, metavar="SHARE",
        help="of concurrent cases in which all writers change the same few groups, and commits last")
    add("--large", type=float, default=0.1, metavar="SHARE",
        help="the share of schemas with tables of thousands of rows (default: %(default)s)")
    add("--themes", type=float, default=0.4, metavar="SHARE",
        help=f"the share of schemas whose views dwell on each of: {', '.join(THEMES)} (default: %(default)s)")
    add("--without", choices=THEMES + FEATURES + COMMANDS, action="append", default=[], metavar="NAME",
        help="leave out a theme, a feature or a maintenance command: %(choices)s")
    add("--keep-going", action="store_true", help="report each distinct failure, then the counts per construct")
    add("--set", type=setting, action="append", default=[], metavar="NAME=VALUE", help="SET this in each connection")
    add("--engine", choices=ENGINES, default="incremental",
        help="`view` (always right) and `stale` (never refreshed) check the test itself")
    add("--first-case", type=int, default=0, metavar="N", help="skip the seed's first N schemas")
    add("--shrink-seconds", type=float, default=Options.shrink_seconds, metavar="S",
        help="the time allowed for shrinking each failure (default: %(default)s)")
    given = parser.parse_args()

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Unwind, so that the server is removed.
    options = Options(seed=given.seed, views=given.views, level=Level[given.grammar.upper()],
                      concurrent=given.concurrent, keep_going=given.keep_going, engine=ENGINES[given.engine],
                      settings=dict(given.set), first_case=given.first_case, shrink_seconds=given.shrink_seconds,
                      large=given.large, themes=given.themes, hot=given.hot, without=frozenset(given.without))
    try:
        campaign = Campaign(options, functools.partial(print, flush=True)).run()
    except (ClusterError, psycopg2.Error) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    if options.keep_going:
        print(campaign.coverage(), end="\n\n")
    print(campaign.summary())
    return 1 if campaign.findings else 0


if __name__ == "__main__":
    sys.exit(main())
