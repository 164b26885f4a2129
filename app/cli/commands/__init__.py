"""The commands. Each module holds a command and the functions that print its output.

Every module here is imported to build `--help`, so it imports the rest of Amicus only inside functions.
"""
