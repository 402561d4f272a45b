"""The extensions and functions that cases use. They are in the schema public, and a server gets them once."""

from . import settings, shortcuts

_ORDINARY_SETTINGS = " ".join(f"SET {name} FROM CURRENT" for name in [*settings.RESULTS, "gin_fuzzy_search_limit"])

# By the word that shows that a script needs it.
DEFINITIONS = {
    **{name: f"CREATE EXTENSION {name} SCHEMA public" for name in ("citext", "ltree", "hstore")},
    "bt_index_check": "CREATE EXTENSION amcheck SCHEMA public",
    # The meaning of its body depends on standard_conforming_strings.
    "slashed": r"CREATE FUNCTION public.slashed(text) RETURNS text IMMUTABLE LANGUAGE sql AS $$SELECT $1 || '\t'$$",
    # A query's rows under the settings that views are created with, whatever the caller's are.
    "ordinarily": "CREATE FUNCTION public.ordinarily(query text, shape anyelement) RETURNS SETOF anyelement "
                  f"{_ORDINARY_SETTINGS} LANGUAGE plpgsql AS 'BEGIN RETURN QUERY EXECUTE query; END'",
    # A stable function uses its caller's snapshot, which is older than any lock that it waits for.
    "open_stably": "CREATE FUNCTION public.open_stably(name refcursor, query text) RETURNS void STABLE "
                   "LANGUAGE plpgsql AS 'BEGIN OPEN name FOR EXECUTE query; END'",
    **shortcuts.DEFINITIONS,
}


def needed_by(script):
    return [definition for word, definition in DEFINITIONS.items() if word in script]
