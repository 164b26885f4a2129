"""Loads items and pairs from files, other tools' exports and Python objects. `loader` is the entry point."""
