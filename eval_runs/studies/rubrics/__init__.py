"""Drafting, checking and tuning a rubric with the judge's help."""
