"""Statistics on scores, as pure functions of NumPy arrays."""
