"""Runs cases on a private server, each in a fresh schema and fresh connections."""

import contextlib
import itertools
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psycopg2

from .trial import CONNECTION_LOST, Abort, Failure, Outcome, Trial

SERVER_SETTINGS = {"jit": "off", "max_wal_size": "128MB", "full_page_writes": "off", "deadlock_timeout": "200ms",
                   "log_min_error_statement": "panic", "client_min_messages": "warning", "temp_file_limit": "1GB"}
CASE_SECONDS = 120
RENDEZVOUS_SECONDS = 5


class Runner:
    def __init__(self, cluster, engine, settings=None, case_seconds=CASE_SECONDS):
        self.cluster, self.engine, self.settings, self.case_seconds = cluster, engine, settings or {}, case_seconds
        self._schemas = (f"trial{number}" for number in itertools.count())
        if engine.setup:
            with cluster.session() as session:
                session.execute(engine.setup)

    def run(self, case):
        outcome, schema = Outcome(), next(self._schemas)
        # No setting bounds the work done in a commit, so a case that hangs is ended by stopping the server.
        watchdog = threading.Timer(self.case_seconds, self.cluster.crash)
        watchdog.start()
        try:
            with self._trial(schema, outcome) as trial:
                trial.execute(f"CREATE SCHEMA {schema}", "setting up")
                self._play(case, trial, schema)
                trial.execute(f"DROP SCHEMA {schema} CASCADE", "dropping the views")
            outcome.finished = True
        except Abort as abort:
            outcome.failures.append(abort.failure)
        finally:
            watchdog.cancel()
            watchdog.join()
        if not outcome.finished or not self.cluster.running:
            self._recover(outcome, schema)
        return outcome

    @contextlib.contextmanager
    def _trial(self, schema, outcome):
        try:
            session = self.cluster.session()
        except psycopg2.OperationalError as error:
            raise Abort(Failure(CONNECTION_LOST, "while connecting")) from error
        with session:
            trial = Trial(session, outcome, self.engine)
            for name, value in {"search_path": schema, **self.settings}.items():
                trial.execute(f"SET {name} = '{value}'", "setting up")
            yield trial

    def _play(self, case, trial, schema):
        for statement in case.setup:
            trial.execute(statement, "setting up")
        views = trial.create(case.views)
        trial.compare(views, "after creation")
        if case.concurrent:
            self._write_concurrently(case, trial, views, schema)
            trial.compare(views, "between transactions")
        else:
            for transaction in case.transactions:
                trial.write(transaction, views)
                trial.compare(views, "between transactions")

    def _write_concurrently(self, case, reader, views, schema):
        """Run each writer in a thread. They wait for one another before each commit, so that commits overlap."""
        queues = {}
        for transaction in case.transactions:
            queues.setdefault(transaction.writer, []).append(transaction)
        if not queues:
            return
        rounds = max(map(len, queues.values()))
        barrier = threading.Barrier(len(queues), timeout=RENDEZVOUS_SECONDS)

        def rendezvous():
            with contextlib.suppress(threading.BrokenBarrierError):
                barrier.wait()

        def write(transactions):
            try:
                with self._trial(schema, reader.outcome) as trial:
                    for transaction in transactions:
                        trial.write(transaction, [] if self.engine.catch_up else views, rendezvous)
                    for _ in range(rounds - len(transactions)):
                        rendezvous()
            except Abort:
                barrier.abort()
                raise

        with ThreadPoolExecutor(len(queues)) as pool:
            writers = [pool.submit(write, transactions) for transactions in queues.values()]
            # A fresh snapshot for each view, so that many states are seen.
            for view in itertools.cycle(views):
                if all(writer.done() for writer in writers):
                    break
                if self.engine.catch_up:
                    reader.catch_up(view)
                    continue
                reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ", "reading a view")
                reader.compare([view], "between transactions")
                reader.execute("COMMIT", "reading a view")
        for writer in writers:
            writer.result()

    def _recover(self, outcome, schema):
        """Get the server ready for the next case, and find out why a connection was lost."""
        lost = bool(outcome.failures) and outcome.failures[-1].kind == CONNECTION_LOST
        if not self.cluster.running:
            self.cluster.start()
            if lost:
                outcome.failures[-1] = replace(outcome.failures[-1], kind=f"no end after {self.case_seconds} seconds")
        elif lost:
            time.sleep(0.2)  # The client can learn of a crash before the postmaster does.
            self.cluster.wait_until_ready()
            causes = re.findall(r"(?:TRAP|PANIC): .*|terminated by signal.*", self.cluster.log())[-1:]
            failure = outcome.failures[-1]
            outcome.failures[-1] = replace(failure, kind="server crash", detail="\n".join([failure.detail, *causes]))
        # A failure to drop would have the same cause as the one being reported, and schema names are not reused.
        try:
            with self.cluster.session() as session:
                session.execute(f"SET statement_timeout = '10s'; DROP SCHEMA IF EXISTS {schema} CASCADE")
        except psycopg2.Error:
            time.sleep(0.2)
            self.cluster.wait_until_ready()
