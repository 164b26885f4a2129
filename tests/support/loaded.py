"""Amicus keeps a model for the life of the process. All that the tests load would not fit a laptop."""

import ctypes
import gc
import inspect
import platform

from amicus.tools.models import _loading

_cache = inspect.getclosurevars(_loading).nonlocals["cached"]


class Loaded:
    """Leaves the models to the next test if it starts with one of them, and frees them otherwise."""

    def __init__(self):
        self._held = set()
        self._in_use = False

    def begin_test(self):
        self._in_use = False

    def loading(self, *model):
        if not self._in_use and model not in self._held:
            self.free()
        self._in_use = True
        self._held.add(model)
        return _loading(*model)

    def free(self):
        self._held.clear()
        _cache.cache_clear()
        # A model and its batchers refer to each other.
        gc.collect()
        # glibc keeps freed memory unless asked.
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
