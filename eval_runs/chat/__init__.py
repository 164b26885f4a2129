"""Chat sessions, and where they are kept."""
