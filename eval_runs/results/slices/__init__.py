"""Slices: the subsets of a run's items that share the value of a field."""
