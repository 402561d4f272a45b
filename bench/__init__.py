"""Benchmarks. Each measures its ratios side by side on a private server, checks its views and prints Markdown."""
