"""Amicus inside other frameworks. Each module needs its own package."""
