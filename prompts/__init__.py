"""Prompt templates and built-in rubrics, as files that a user can read and override."""
