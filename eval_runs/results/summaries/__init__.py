"""Summaries of a run: counts, cost, mean scores and leaderboards."""
