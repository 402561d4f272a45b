"""Tables whose rows have the same neighbours at every size, so that only a scan or a large group can cost more.

An account has four entries, and a branch has a fifth of all entries. Times grow with the IDs.
"""

from dataclasses import dataclass

_ACCOUNT = """i, i % 7, 40 * i, 40 * i + 40, int4range(40 * i, 40 * i + 40), 'account ' || i, 'mail ' || i,
    nullif(i, 1), ARRAY[4 * i, 4 * i + 5],
    to_char(timestamp '2000-01-01' + i * interval '4 hours', 'YYYY-MM-DD HH24')"""
_ENTRY = """i, i / 4, nullif(i % 5, 0), 10 * i, timestamp '2000-01-01' + i * interval '1 hour', i * 37 % 101,
    'kind ' || i % 3, 'mail ' || i / 4 + 1, nullif(i / 4, 1)"""
_TABLES = """
    CREATE TABLE branch (id int PRIMARY KEY, region int, name text);
    CREATE TABLE account (id int PRIMARY KEY, tier int, opens int, closes int, span int4range, name text, mail text,
                          code int, entries int[], hour text);
    CREATE TABLE entry (id int PRIMARY KEY, account int, branch int, at int, stamp timestamp, amount int, kind text,
                        mail text, code int);
    INSERT INTO branch SELECT i, i % 2, 'branch ' || i FROM generate_series(1, 4) i"""


def setup(rows: int) -> str:
    return f"""{_TABLES};
        INSERT INTO account SELECT {_ACCOUNT} FROM generate_series(1, {rows // 4}) i;
        INSERT INTO entry SELECT {_ENTRY} FROM generate_series(4, {rows + 3}) i"""


@dataclass(frozen=True)
class Change:
    table: str
    sql: str


def _insert(table: str, number: int | str) -> Change:
    values = _ACCOUNT if table == "account" else _ENTRY
    return Change(table, f"INSERT INTO {table} SELECT {values} FROM (SELECT {number}) one(i)")


def _delete(table: str, number: int) -> Change:
    return Change(table, f"DELETE FROM {table} WHERE id = {number}")


def _there_and_back(table: str, number: int, there: str, back: str) -> list[Change]:
    return [Change(table, f"UPDATE {table} SET {values} WHERE id = {number}") for values in (there, back)]


def in_the_middle(rows: int, offset: int = 0) -> list[Change]:
    """One-row changes to an account and an entry, which together leave the tables as they were."""
    account, entry = rows // 8 + offset, rows // 2 + 4 * offset + 1
    return [_delete("entry", entry), _insert("entry", entry),
            *_there_and_back("entry", entry, "amount = amount + 1, at = at + 15", "amount = amount - 1, at = at - 15"),
            _delete("account", account), _insert("account", account),
            *_there_and_back("account", account, "name = 'renamed', closes = closes + 15",
                             "name = 'account ' || id, closes = closes - 15")]


def at_the_end(rows: int, offset: int = 0) -> list[Change]:
    return [_insert("entry", rows + 4 + offset % 5), _delete("entry", rows + 4 + offset % 5)]


def to_a_branch(rows: int, offset: int = 0) -> list[Change]:
    return [*_there_and_back("branch", 1, "name = 'renamed'", "name = 'branch 1'"),
            *_there_and_back("branch", 1, "region = 0", "region = 1")]


def append(number: int | str) -> str:
    return _insert("entry", number).sql
