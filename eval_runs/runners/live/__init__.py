"""Live scoring: a run that stays open, and grades items as they arrive."""
