"""The judge, and its access to models.

An item goes down one path: `engine.py`, a task in `tasks/`, `grader.py`, and the loop in `graph.py`.
"""
