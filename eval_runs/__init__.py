"""Runs of a judge over many items: loading data, running, storing, and reading the results."""
