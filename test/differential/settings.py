"""Settings that a writer may have. None of them may show in a view."""

from .tree import node

CONSTRUCT = "odd setting"

# These change the results of functions and casts, and how values are printed.
RESULTS = {
    "TimeZone": ["America/New_York", "America/New_York", "Asia/Kathmandu"],
    "timezone_abbreviations": ["India"],
    "DateStyle": ["German", "SQL, DMY"],
    "IntervalStyle": ["iso_8601"],
    "extra_float_digits": [0],
    "bytea_output": ["escape"],
    "quote_all_identifiers": ["on"],
    "default_text_search_config": ["simple"],
    "standard_conforming_strings": ["off"],
    "transform_null_equals": ["on"],
}
# This one makes a GIN index lose rows at random.
INEXACT = node("SET LOCAL gin_fuzzy_search_limit = 1", construct=CONSTRUCT)
# These change only how the work is done.
METHODS = {
    **{f"enable_{method}": ["off"] for method in (
        "seqscan", "indexscan", "hashjoin", "mergejoin", "nestloop", "hashagg", "sort", "material",
        "partition_pruning")},
    "enable_partitionwise_join": ["on"],
    "enable_partitionwise_aggregate": ["on"],
    "plan_cache_mode": ["force_generic_plan", "force_custom_plan"],
    "join_collapse_limit": [1],
    "geqo_threshold": [2],
    "constraint_exclusion": ["on"],
    "maintenance_work_mem": ["1MB"],
    "default_toast_compression": ["lz4"],
    "session_replication_role": ["replica"],
    "row_security": ["off"],
    "client_min_messages": ["error"],
}
# These would break the writer's own statements, so they are set just before its commit.
AT_COMMIT = {
    "search_path": [""],
    "array_nulls": ["off"],
    "restrict_nonsystem_relation_kind": ["view"],
    "transaction_read_only": ["on"],
}


def _assignments(rng, choices, count):
    return [node(f"SET LOCAL {name} = '{rng.choice(choices[name])}'", construct=CONSTRUCT)
            for name in rng.sample(sorted(choices), count)]


def at_start(rng):
    results = _assignments(rng, RESULTS, rng.choice([2, len(RESULTS), len(RESULTS)]))
    return results + _assignments(rng, METHODS, rng.randint(0, 3)) + [INEXACT] * (rng.random() < 0.25)


def at_commit(rng):
    return _assignments(rng, AT_COMMIT, rng.randint(1, 2))
