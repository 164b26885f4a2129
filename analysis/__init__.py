"""Statistics on scores: pure NumPy and SciPy, with no I/O."""
