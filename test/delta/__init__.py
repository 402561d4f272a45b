"""Tests of the type ivm.delta."""
