"""The code that runs inside the sandbox, in whichever Python the user chose (3.9 or later).

These modules import only each other and the standard library, and as little of it as they can, because each
import slows every item.
"""
