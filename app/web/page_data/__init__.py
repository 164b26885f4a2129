"""Runs and items in the shapes that the viewer and the report draw them from."""
