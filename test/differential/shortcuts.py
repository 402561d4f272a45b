"""Aggregates without an inverse that a view maintains without reading their group.

Rows that tie in an ORDER BY here have the same value, so each result is determined.
"""

from .datatypes import ARRAY, BIGINT, FLOAT, INT, JSONB, NUMERIC, TEXT, TRIMMED

_NUMERIC_MEAN = ("SFUNC = numeric_avg_accum, STYPE = internal, FINALFUNC = numeric_avg, "
                 "COMBINEFUNC = numeric_avg_combine, SERIALFUNC = numeric_avg_serialize, "
                 "DESERIALFUNC = numeric_avg_deserialize")

# By the word that shows that a script needs it.
DEFINITIONS = {
    "inverted_sum": "CREATE AGGREGATE public.inverted_sum(numeric) (SFUNC = numeric_add, STYPE = numeric, "
                    "MSFUNC = numeric_add, MINVFUNC = numeric_sub, MSTYPE = numeric)",
    "combined_mean": f"CREATE AGGREGATE public.combined_mean(numeric) ({_NUMERIC_MEAN})",
    "combined_max": "CREATE AGGREGATE public.combined_max(int) "
                    "(SFUNC = int4larger, STYPE = int, COMBINEFUNC = int4larger)",
    "plain_min": "CREATE AGGREGATE public.plain_min(int) (SFUNC = int4smaller, STYPE = int)",
    "last_known": "CREATE FUNCTION public.keep_new(int, int) RETURNS int IMMUTABLE STRICT RETURN $2; "
                  "CREATE AGGREGATE public.last_known(int) (SFUNC = public.keep_new, STYPE = int)",
}

# By result type: (construct, template). FILTER goes where the @ is.
AGGREGATES = {
    INT: [("first element", "(array_agg({int1} ORDER BY {int} DESC, {int1})@)[1]"),
          ("first element", "(array_remove(array_agg({int1} ORDER BY {text}, {int1})@, NULL))[2]"),
          ("first element", "public.last_known({int1} ORDER BY {int} NULLS FIRST, {int1})@"),
          ("percentile", "percentile_disc(0.8) WITHIN GROUP (ORDER BY {int} DESC)@"),
          ("user's aggregate", "public.combined_max({int})@"), ("user's aggregate", "public.plain_min({int})@")],
    BIGINT: [("percentile", "percentile_disc(0) WITHIN GROUP (ORDER BY {bigint})@")],
    NUMERIC: [("user's aggregate", "public.inverted_sum({numeric})@"),
              ("user's aggregate", "public.combined_mean({numeric})@")],
    TRIMMED: [("percentile", "trim_scale(percentile_disc(0.5) WITHIN GROUP (ORDER BY {numeric})@)"),
              ("mode", "trim_scale(mode() WITHIN GROUP (ORDER BY {numeric} DESC)@)")],
    FLOAT: [("percentile", "percentile_cont(0.37) WITHIN GROUP (ORDER BY {int} DESC)@")],
    TEXT: [("percentile", "percentile_disc(0.5) WITHIN GROUP (ORDER BY {text})@"),
           ("mode", "mode() WITHIN GROUP (ORDER BY {text})@"),
           ("first element", "(array_agg({text1} ORDER BY {int}, {text1})@)[1]")],
    ARRAY: [("percentile", "percentile_disc(ARRAY[0.1, 0.5, 1]) WITHIN GROUP (ORDER BY {int})@"),
            ("first element", "(array_agg({int1} ORDER BY {int1} DESC NULLS LAST)@)[1:3]")],
    JSONB: [("first element", "(jsonb_agg({int1} ORDER BY {int}, {int1})@ -> 0)"),
            ("DISTINCT aggregate", "jsonb_agg(DISTINCT {int1} ORDER BY {int1})@")],
}
