"""A property test of cost: a one-row change touches no more rows in large tables than in small ones."""
