"""Runs cases on a private server, each in a fresh schema and fresh connections."""

import contextlib
import itertools
import threading
import time
from dataclasses import replace

import psycopg2

from . import prelude
from .case import AFTERWARDS, Case
from .concurrency import ConcurrentRun
from .server_log import LINE_PREFIX, ServerLog
from .trial import CONNECTION_LOST, Abort, Failure, Outcome, Trial

SERVER_SETTINGS = {"jit": "off", "max_wal_size": "128MB", "full_page_writes": "off", "deadlock_timeout": "200ms",
                   "log_min_error_statement": "panic", "log_line_prefix": LINE_PREFIX, "log_checkpoints": "off",
                   "client_min_messages": "warning", "escape_string_warning": "off", "temp_file_limit": "1GB",
                   "max_locks_per_transaction": 128}
CASE_SECONDS = 600


class Runner:
    def __init__(self, cluster, engine, settings=None, case_seconds=CASE_SECONDS):
        self.cluster, self.engine, self.settings, self.case_seconds = cluster, engine, settings or {}, case_seconds
        self._schemas = (f"trial{number}" for number in itertools.count())
        self._log = ServerLog(cluster)
        with self._trial(Case((), (), ()), "public", Outcome()) as trial:
            for statement in filter(None, [engine.setup, *prelude.DEFINITIONS.values()]):
                trial.execute(statement, "setting up")

    def run(self, case):
        outcome, schema = Outcome(), next(self._schemas)
        # No setting bounds the work done in a commit, so a case that hangs is ended by stopping the server.
        watchdog = threading.Timer(self.case_seconds, self.cluster.crash)
        watchdog.start()
        try:
            if case.start:
                self.cluster.clock.set(case.start)
            with self._trial(case, schema, outcome) as trial:
                trial.execute("ALTER FUNCTION public.ordinarily SET TimeZone FROM CURRENT", "setting up")
                trial.execute(f"CREATE SCHEMA {schema}", "setting up")
                self._play(case, trial, schema)
                self._log.add_failures(case, outcome.failures)  # While the relations that it names exist.
                trial.execute(f"DROP SCHEMA {schema} CASCADE", "dropping the views")
            outcome.finished = True
        except Abort as abort:
            outcome.failures.append(abort.failure)
        finally:
            watchdog.cancel()
            watchdog.join()
        self._find_why_connection_was_lost(outcome)
        self._log.add_failures(case, outcome.failures)
        if not outcome.finished:
            self._drop(schema)
        return outcome

    def _session(self):
        try:
            return self.cluster.session()
        except psycopg2.OperationalError as error:
            raise Abort(Failure(CONNECTION_LOST, "while connecting")) from error

    @contextlib.contextmanager
    def _trial(self, case, schema, outcome, concurrent=False):
        with self._session() as session:
            trial = Trial(session, outcome, self.engine, concurrent, self.cluster.clock if case.start else None)
            trial.execute(f"SET search_path = {schema}, public", "setting up")
            for name, value in {"TimeZone": case.zone, **self.settings}.items():
                trial.execute(f"SET {name} = '{value}'", "setting up")
            yield trial

    def _play(self, case, trial, schema):
        for statement in case.setup:
            trial.execute(statement, "setting up")
        case = trial.create(case)
        trial.compare(case.tested_views, "after creation")
        if case.concurrent:
            with self._session() as monitor:
                ConcurrentRun(case, lambda: self._trial(case, schema, trial.outcome, concurrent=True), monitor).run()
            trial.compare(case.tested_views, "between transactions")
        for number, transaction in enumerate(case.transactions):
            if not case.concurrent or transaction.writer == AFTERWARDS:
                trial.write(case, number)
                trial.compare(case.tested_views, "between transactions")

    def _find_why_connection_was_lost(self, outcome):
        """This also gets the server ready for the next case."""
        lost = bool(outcome.failures) and outcome.failures[-1].kind == CONNECTION_LOST
        if not self.cluster.running:
            self.cluster.start()
            if lost:
                outcome.failures[-1] = replace(outcome.failures[-1], kind=f"no end after {self.case_seconds} seconds")
        elif lost:
            time.sleep(0.2)  # The client can learn of a crash before the postmaster does.
            self.cluster.wait_until_ready()
            causes = self._log.crash_report()
            failure = outcome.failures[-1]
            outcome.failures[-1] = replace(failure, kind="server crash", detail="\n".join([failure.detail, *causes]))

    def _drop(self, schema):
        """A failure to drop would have the same cause as the one being reported, and schema names are not reused."""
        try:
            with self.cluster.session() as session:
                session.execute(f"SET statement_timeout = '10s'; DROP SCHEMA IF EXISTS {schema} CASCADE")
        except psycopg2.Error:
            time.sleep(0.2)
            self.cluster.wait_until_ready()
        self._log.unread()
