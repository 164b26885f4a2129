"""Items that are too long for the judge's context: an outline, and tools to read the rest."""
