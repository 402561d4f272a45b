\set ECHO none
-- A clock that each session sets for itself: present(now()) is the value of test.now. To ivm it is an expression of
-- now() like any other. The worker has no such setting, so its ticks fail, and only the test moves a view's clock.
CREATE FUNCTION present(timestamptz) RETURNS timestamptz IMMUTABLE LANGUAGE plpgsql
AS $$BEGIN RETURN current_setting('test.now')::timestamptz; END$$;
CREATE VIEW clock AS SELECT present(now()) AS now, present(now())::date AS today;
\set ECHO all
