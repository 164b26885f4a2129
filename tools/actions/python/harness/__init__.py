"""Runs an output's code against tests.

`job`, `tester`, `runners`, `bridge`, `proxies` and `scripts` run inside the sandbox, in whichever Python the
user chose. They import only the standard library and each other, and as little of it as they can, since
every item pays for each import.
"""
