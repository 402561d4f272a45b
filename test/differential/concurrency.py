"""Runs each writer's and administrator's transactions in a thread, while a reader compares the views."""

import contextlib
import itertools
import math
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg2

from .case import AFTERWARDS
from .trial import Abort

RENDEZVOUS_SECONDS = 5
POLL_SECONDS = 0.02
READ_FORMS = ["plain", "prepared", "stable function"]
WAITING = "SELECT pid FROM pg_stat_activity WHERE wait_event_type IN ('Lock', 'BufferPin', 'Timeout', 'Extension')"


@contextlib.contextmanager
def _unless_partitions_changed(trial):
    """Catching up asks to be tried again if a partition is attached or detached meanwhile. That is no failure."""
    try:
        yield
    except Abort as abort:
        if not re.match("error 40001 .*gained or lost a partition", abort.failure.kind):
            raise
        if trial.connection.info.transaction_status != psycopg2.extensions.TRANSACTION_STATUS_IDLE:
            trial.execute("ROLLBACK", "writing")


class Rendezvous:
    """Makes commits overlap: each session waits for the others before its n-th, except for those that are blocked."""

    def __init__(self, monitor, pids):
        self._monitor, self._arrivals, self._changed = monitor, dict.fromkeys(pids, 0), threading.Condition()

    def arrive(self, pid):
        deadline = time.monotonic() + RENDEZVOUS_SECONDS
        with self._changed, contextlib.suppress(psycopg2.Error):  # The sessions themselves report a crash.
            self._arrivals[pid] += 1
            self._changed.notify_all()
            while self._behind(pid) and time.monotonic() < deadline:
                if not self._changed.wait(POLL_SECONDS) and self._behind(pid) <= self._blocked():
                    return

    def leave(self, pid):
        with self._changed:
            self._arrivals[pid] = math.inf
            self._changed.notify_all()

    def _behind(self, pid):
        return {other for other, count in self._arrivals.items() if count < self._arrivals[pid]}

    def _blocked(self):
        return {pid for pid, in self._monitor.execute(WAITING)}


class ConcurrentRun:
    """`connect` opens a trial. `monitor` is a session that sees who is blocked."""

    def __init__(self, case, connect, monitor):
        self.case, self.connect, self.monitor = case, connect, monitor
        # Odd while a partition comes or goes without a lock that stops readers. A statement that is planned before
        # that and runs after it has the old partitions and the new view, so its result proves nothing.
        self.partition_moves = 0

    def run(self):
        queues = {}
        for number, transaction in enumerate(self.case.transactions):
            if transaction.writer != AFTERWARDS:
                queues.setdefault(transaction.writer, []).append(number)
        if not queues:
            return
        with contextlib.ExitStack() as stack:
            trials = [stack.enter_context(self.connect()) for _ in queues]
            rendezvous = Rendezvous(self.monitor, [trial.pid for trial in trials])
            pool = stack.enter_context(ThreadPoolExecutor(len(queues)))
            writers = [pool.submit(self._write, trial, numbers, rendezvous)
                       for trial, numbers in zip(trials, queues.values())]
            with self.connect() as reader:
                self._read(reader, until=lambda: all(writer.done() for writer in writers))
        for writer in writers:
            writer.result()

    def _write(self, trial, numbers, rendezvous):
        try:
            for number in numbers:
                moves = self.case.transactions[number].name in ("ATTACH", "DETACH CONCURRENTLY")
                self.partition_moves += moves
                with _unless_partitions_changed(trial):
                    trial.write(self.case, number, lambda: rendezvous.arrive(trial.pid))
                self.partition_moves += moves
        finally:
            trial.connection.close()  # After an error, this releases its locks.
            rendezvous.leave(trial.pid)

    def _read(self, reader, until):
        """Each read takes a fresh snapshot, so that many states are seen."""
        reader.label = "the reader"
        for turn in itertools.count():
            for position, view in enumerate(self.case.tested_views):
                if until():
                    return
                if view.catch_up(reader.engine):
                    with _unless_partitions_changed(reader):
                        reader.catch_up(view)
                elif (turn + position) % 2:
                    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ", "reading a view")
                    reader.compare([view], "between transactions")
                    reader.execute("COMMIT", "reading a view")
                else:
                    moves = self.partition_moves
                    detail = reader.difference_in_one_statement(view, READ_FORMS[(turn + position) % len(READ_FORMS)])
                    if moves % 2 == 0 and moves == self.partition_moves:
                        reader.record(view, "under READ COMMITTED", detail)
            if not self.case.tested_views:
                return
