"""Grades an item that is too long for the judge's context window, from an outline and tools that read it."""
