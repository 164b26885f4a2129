"""Chat sessions with a judge."""
