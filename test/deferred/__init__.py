"""Tests of deferred views and their worker."""
