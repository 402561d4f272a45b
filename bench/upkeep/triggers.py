"""Each view as one would keep it by hand: a table, and a row trigger that watches only fact and relies on NOT NULL."""

from .tables import AGGREGATE, JOIN, JOIN_AGGREGATE, MIN_MAX


def _sums(key: str, old: str, new: str) -> str:
    return f"""
        IF TG_OP = 'UPDATE' AND OLD.grp = NEW.grp THEN
            UPDATE v SET total = total + (NEW.val - OLD.val) WHERE {key} = {new};
        ELSE
            IF TG_OP <> 'INSERT' THEN
                UPDATE v SET n = n - 1, total = total - OLD.val WHERE {key} = {old} RETURNING n = 0 INTO emptied;
                IF emptied THEN DELETE FROM v WHERE {key} = {old}; END IF;
            END IF;
            IF TG_OP <> 'DELETE' THEN
                INSERT INTO v VALUES ({new}, 1, NEW.val)
                ON CONFLICT ({key}) DO UPDATE SET n = v.n + 1, total = v.total + excluded.total;
            END IF;
        END IF;"""


_JOIN = """
    IF TG_OP = 'UPDATE' AND (OLD.id, OLD.grp) = (NEW.id, NEW.grp) THEN
        UPDATE v SET val = NEW.val WHERE id = OLD.id;
    ELSE
        IF TG_OP <> 'INSERT' THEN DELETE FROM v WHERE id = OLD.id; END IF;
        IF TG_OP <> 'DELETE' THEN
            INSERT INTO v SELECT NEW.id, NEW.grp, NEW.val, label FROM dim WHERE dim.id = NEW.grp;
        END IF;
    END IF;"""

_MIN_MAX = """
    IF TG_OP <> 'INSERT' THEN
        UPDATE v SET (low, high) = (SELECT min(val), max(val) FROM fact WHERE fact.grp = OLD.grp)
        WHERE grp = OLD.grp AND (low = OLD.val OR high = OLD.val) RETURNING low IS NULL INTO emptied;
        IF emptied THEN DELETE FROM v WHERE grp = OLD.grp; END IF;
    END IF;
    IF TG_OP <> 'DELETE' THEN
        INSERT INTO v VALUES (NEW.grp, NEW.val, NEW.val)
        ON CONFLICT (grp) DO UPDATE SET low = least(v.low, NEW.val), high = greatest(v.high, NEW.val)
        WHERE NEW.val NOT BETWEEN v.low AND v.high;
    END IF;"""

_REGION = "(SELECT dim.region FROM dim WHERE dim.id = {}.grp)"
_KEYS_AND_BODIES = {
    AGGREGATE: ("grp", _sums("grp", "OLD.grp", "NEW.grp")),
    JOIN_AGGREGATE: ("region", _sums("region", _REGION.format("OLD"), _REGION.format("NEW"))),
    JOIN: ("id", _JOIN),
    MIN_MAX: ("grp", _MIN_MAX),
}


def by_hand(query: str) -> str:
    key, body = _KEYS_AND_BODIES[query]
    return f"""
        CREATE TABLE v WITH (fillfactor = 90) AS {query};
        ALTER TABLE v ADD PRIMARY KEY ({key});
        CREATE FUNCTION keep_v() RETURNS trigger LANGUAGE plpgsql
        AS $$ DECLARE emptied boolean; BEGIN {body} RETURN NULL; END $$;
        CREATE TRIGGER keep_v AFTER INSERT OR UPDATE OR DELETE ON fact FOR EACH ROW EXECUTE FUNCTION keep_v()"""
