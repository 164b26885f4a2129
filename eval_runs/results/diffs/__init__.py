"""The comparison of two runs, item by item."""
