"""Code shared by the Python tests and the benchmarks."""
