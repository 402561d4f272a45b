"""The installed launcher, with real libpq programs against a real server."""

import os
import shutil
import subprocess
import sys

import pytest

from support.cluster import Cluster, default_bindir

CREATE = "CREATE INCREMENTAL VIEW v AS SELECT a FROM t"

# Calls one libpq function by its global name, as a C program does, with libpq itself loaded privately.
CALL_LIBPQ = """
import ctypes, sys
function, sql = sys.argv[1], sys.argv[2].encode()
libpq, program = ctypes.CDLL("libpq.so.5"), ctypes.CDLL(None)
libpq.PQconnectdb.restype = libpq.PQgetResult.restype = ctypes.c_void_p
connection = ctypes.c_void_p(libpq.PQconnectdb(b""))
prepares = function.lower().endswith("prepare")
parameters = (0, None, None, None, None, 0) if "Params" in function else ()
arguments = (b"s", sql, 0, None) if prepares else (sql, *parameters)
getattr(program, function)(connection, *arguments)
while libpq.PQgetResult(connection):
    pass
if prepares:
    libpq.PQexecPrepared(connection, b"s", 0, None, None, None, 0)
"""


@pytest.fixture(scope="module")
def server():
    with Cluster() as cluster:
        with cluster.session() as session:
            session.execute("CREATE EXTENSION ivm")
        yield cluster


@pytest.fixture
def cluster(server):
    with server.session() as session:
        session.execute("CREATE TABLE t AS SELECT 1 AS a")
        yield server
        session.execute("DROP TABLE t CASCADE")


def incremental_views(cluster):
    with cluster.session() as session:
        return [name for (name,) in session.execute(
            "SELECT relname FROM pg_class c JOIN pg_am m ON m.oid = c.relam WHERE amname = 'incremental' ORDER BY 1")]


def psql(cluster, *arguments, **options):
    return cluster.run("ivm-run", cluster.bindir / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", *arguments, **options)


def launch(*arguments, launcher=None, **options):
    return subprocess.run([launcher or default_bindir() / "ivm-run", *arguments], capture_output=True, text=True,
                          **options)


def test_the_statement_needs_the_launcher(cluster):
    assert 'syntax error at or near "INCREMENTAL"' in cluster.run("psql", "-Xc", CREATE, check=False).stderr


def test_psql_runs_every_statement(cluster):
    result = psql(cluster, input=f"""
        {CREATE} WITH NO DATA;
        ALTER INCREMENTAL VIEW v RENAME TO w;
        REFRESH INCREMENTAL VIEW w;
        SELECT a, '; DROP INCREMENTAL VIEW w' FROM w;
    """)
    assert result.stdout == "1|; DROP INCREMENTAL VIEW w\n"
    assert incremental_views(cluster) == ["w"]
    psql(cluster, "-c", "DROP INCREMENTAL VIEW w")
    assert incremental_views(cluster) == []


def test_create_or_replace_is_online_only_outside_a_transaction_block(cluster):
    """An online replacement commits several transactions."""
    def transactions(statement):
        first, last = psql(cluster, input=f"SELECT txid_current(); {statement}; SELECT txid_current();").stdout.split()
        return int(last) - int(first) - 1

    replace = "CREATE OR REPLACE INCREMENTAL VIEW replaced AS SELECT {} AS a"
    psql(cluster, "-c", replace.format(1))
    assert transactions(replace.format(2)) > 2
    psql(cluster, input=f"BEGIN; {replace.format(3)}; ROLLBACK;")
    assert psql(cluster, "-c", "TABLE replaced", "-c", "DROP INCREMENTAL VIEW replaced").stdout == "2\n"


def test_errors_point_at_the_right_line(cluster):
    result = psql(cluster, "-c", "CREATE INCREMENTAL VIEW v\nAS\nSELECT missing FROM t", check=False)
    assert "LINE 3: SELECT missing FROM t\n               ^" in result.stderr


def test_strings_follow_the_session_setting(cluster):
    result = psql(cluster, "-c", "SET standard_conforming_strings = off",
                  "-c", r"SELECT 'a\'; DROP INCREMENTAL VIEW v'")
    assert result.stdout == "a'; DROP INCREMENTAL VIEW v\n"


@pytest.mark.parametrize("encoding, codec, character", [("SJIS", "shift_jis", "表"), ("BIG5", "big5", "功")])
def test_characters_that_end_in_a_backslash_byte(cluster, tmp_path, encoding, codec, character):
    assert character.encode(codec).endswith(b"\\")
    script = tmp_path / "script.sql"
    script.write_text(f"SELECT length(E'{character}') \\; CREATE INCREMENTAL VIEW {character} AS TABLE t;", codec)
    psql(cluster, "-c", f"SET client_encoding = {encoding}", "-f", script)
    assert incremental_views(cluster) == [character]


@pytest.mark.parametrize("protocol", ["simple", "extended", "prepared"])
def test_pgbench(cluster, protocol):
    cluster.run("ivm-run", cluster.bindir / "pgbench", "-n", "-t1", "-M", protocol, "-f-", input=CREATE)
    assert incremental_views(cluster) == ["v"]


def test_psycopg2_which_loads_libpq_with_dlopen(cluster):
    program = "import psycopg2, sys\nwith psycopg2.connect('') as c: c.cursor().execute(sys.argv[1])"
    cluster.run("ivm-run", sys.executable, "-c", program, CREATE)
    assert incremental_views(cluster) == ["v"]


@pytest.mark.parametrize(
    "function", ["PQexec", "PQexecParams", "PQprepare", "PQsendQuery", "PQsendQueryParams", "PQsendPrepare"])
def test_each_libpq_function(cluster, function):
    cluster.run("ivm-run", sys.executable, "-c", CALL_LIBPQ, function, CREATE)
    assert incremental_views(cluster) == ["v"]


def test_arguments_and_exit_status_pass_through():
    result = launch("sh", "-c", 'echo "$1"; exit 7', "sh", "two  words")
    assert (result.returncode, result.stdout, result.stderr) == (7, "two  words\n", "")


def test_other_preloaded_libraries_are_kept():
    result = launch("printenv", "LD_PRELOAD", env={**os.environ, "LD_PRELOAD": "libm.so.6"})
    assert [os.path.basename(library) for library in result.stdout.strip().split(":")] == ["libm.so.6", "ivm_shim.so"]


def test_works_through_a_link(tmp_path):
    link = tmp_path / "ivm-run"
    link.symlink_to(default_bindir() / "ivm-run")
    assert launch("printenv", "LD_PRELOAD", launcher=link).stdout.endswith("/ivm_shim.so\n")


def test_reports_a_missing_shim(tmp_path):
    result = launch("true", launcher=shutil.copy(default_bindir() / "ivm-run", tmp_path))
    assert result.returncode == 125
    assert "cannot read" in result.stderr


def test_shows_usage_without_a_program():
    result = launch()
    assert result.returncode == 125
    assert result.stderr.startswith("Usage: ivm-run")
