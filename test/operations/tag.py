"""A stand-in for an extension's type that can be sorted but not hashed, as ltree before PostgreSQL 17."""

OPERATORS = {"lt": "<", "le": "<=", "eq": "=", "ge": ">=", "gt": ">"}

# The sequence counts comparisons.
TAG = """
CREATE SEQUENCE comparisons;
CREATE TYPE tag;
CREATE FUNCTION tag_in(cstring) RETURNS tag LANGUAGE internal IMMUTABLE STRICT AS 'textin';
CREATE FUNCTION tag_out(tag) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'textout';
CREATE TYPE tag (INPUT = tag_in, OUTPUT = tag_out, LIKE = text);
CREATE CAST (tag AS bytea) WITHOUT FUNCTION;
CREATE FUNCTION tag_cmp(tag, tag) RETURNS int LANGUAGE plpgsql IMMUTABLE STRICT AS
  $$BEGIN PERFORM nextval('public.comparisons'); RETURN byteacmp($1::bytea, $2::bytea); END$$;
""" + "".join(f"""
CREATE FUNCTION tag_{name}(tag, tag) RETURNS bool LANGUAGE plpgsql IMMUTABLE STRICT AS
  'BEGIN RETURN public.tag_cmp($1, $2) {sign} 0; END';
CREATE OPERATOR {sign} (FUNCTION = tag_{name}, LEFTARG = tag, RIGHTARG = tag);
""" for name, sign in OPERATORS.items()) + """
CREATE OPERATOR CLASS tag_ops DEFAULT FOR TYPE tag USING btree AS
  OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 tag_cmp(tag, tag);
"""

HASH_TAG = """
CREATE FUNCTION tag_hash(tag) RETURNS int LANGUAGE internal IMMUTABLE STRICT AS 'hashvarlena';
CREATE OPERATOR CLASS tag_ops DEFAULT FOR TYPE tag USING hash AS OPERATOR 1 =, FUNCTION 1 tag_hash(tag);
"""
