"""Opens databases and tables, and queries them in worker processes."""
