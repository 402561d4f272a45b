\echo Use "ALTER EXTENSION ivm UPDATE TO '0.2'" to load this file. \quit

-- A new installation runs ivm--0.1.sql and then this script. The library also serves databases that have not run it
-- yet, so writes must not need anything that it creates.
