"""Calibrates a cascade of judges on labelled runs, so that the verdicts it keeps have a guarantee."""
