"""Exports of a run's verdicts, as files and data frames."""
