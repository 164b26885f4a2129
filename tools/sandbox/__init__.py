"""Runs graded code, confined by the operating system or by the user's command. `runner` is the way in."""
