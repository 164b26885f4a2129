"""The commands. Each module holds a command and the functions that print its output.

A module is imported only when its command is run. The judge and the model SDKs take seconds to import, so a
command that needs them imports them inside its function, which keeps its `--help` and usage errors quick.
"""
