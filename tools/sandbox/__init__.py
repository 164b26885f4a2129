"""Runs graded code, confined by the operating system or the user's command. Start at `runner.Sandbox`."""
