"""Proxies: local objects and classes that forward each operation to the real one in the other process."""

from __future__ import annotations

import sys
from abc import ABCMeta

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from amicus.tools.actions.python.harness.bridge import Bridge

_BINARY = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_OTHERS = (
    "call repr str format bytes hash bool len iter next reversed contains getitem setitem delitem eq ne "
    "lt le gt ge neg pos abs invert int float complex index round trunc floor ceil enter exit get dir fspath"
)
FORWARDED = {
    *(f"__{side}{name}__" for name in _BINARY.split() for side in ("", "r", "i")),
    *(f"__{name}__" for name in _OTHERS.split()),
}
# A proxy for an instance of a subclass of one of these holds the plain value, which these functions give.
IMMUTABLE: dict[type, Callable[[Any], Any]] = {
    int: int.__int__,
    float: float.__float__,
    str: str.__str__,
    bytes: lambda value: bytes(memoryview(value)),
    tuple: lambda value: tuple(tuple.__iter__(value)),
    frozenset: lambda value: frozenset(frozenset.__iter__(value)),
}
# An object could use these to pass `abs(result - expected) < tolerance` for any expected number.
_CLOSENESS = ("__sub__", "__rsub__", "__lt__", "__le__", "__gt__", "__ge__")
_LOCAL = ("__class__", "__copy__", "__deepcopy__", "__traceback__", "with_traceback", "__context__")
# Classes of these packages never cross the bridge, so graded code cannot raise `SkipTest` in the tests.
_RUNNERS = ("unittest", "pytest", "_pytest")
_OWN_MODULES = ("solution", "__main__", "amicus")


def public_name(kind: type) -> tuple[str, str] | None:
    """The module and the name by which both processes can import a library's class."""
    module = str(kind.__module__)
    if isinstance(kind, ProxyClass) or module.partition(".")[0] in (*_OWN_MODULES, *_RUNNERS):
        return None
    if getattr(sys.modules.get(module), kind.__name__, None) is kind or module == "builtins":
        return module, kind.__name__
    return None


def find_class(name: tuple[str, str]) -> Any:
    """The class that `public_name` named, or None."""
    module, attribute = name
    if module.partition(".")[0] in (*_OWN_MODULES, *_RUNNERS):
        return None
    try:
        __import__(module)
    except ImportError:
        return None
    found = getattr(sys.modules[module], attribute, None)
    if module == "builtins" and found is None:
        # Such as `function` and `generator`, which no module has under these names.
        found = next((k for k in object.__subclasses__() if (k.__module__, k.__name__) == name), None)
    return found if isinstance(found, type) else None


def special_methods(kind: type) -> dict[str, bool]:
    """The special methods that a proxy must forward. One that the class has set to None is false."""
    found = {"__repr__": True, "__str__": True, "__dir__": True}
    for base in reversed(kind.__mro__[:-1]):
        if base not in IMMUTABLE:
            found.update({name: vars(base)[name] is not None for name in FORWARDED & vars(base).keys()})
    return found


def decoy(value: Any, step: int) -> Any:
    """A similar but unequal value. An object that equals both it and `value` is faking equality."""
    kind = type(value)
    if kind is bool:
        return not value
    if kind is str or kind is bytes:
        return value + (str(step) if kind is str else b"%d" % step)
    if kind in (list, tuple, set, frozenset):
        return kind([decoy(entry, step) for entry in value] or [step])
    if isinstance(value, dict):
        return {key: decoy(entry, step) for key, entry in value.items()} or {step: step}
    if kind is int or value is None:
        return (value or 0) + step
    return value + step * (abs(value) + 1) if kind in (float, complex) else value


def _forward(bridge: Bridge, name: str) -> Callable[..., Any]:
    def method(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return bridge.request("special", self, name, tuple(keywords.items()), *arguments)

    def closeness(self: Any, other: Any) -> Any:
        is_tested = type(self).__name__ in bridge.named or bridge.is_proxy(other)
        return method(self, other) if is_tested or not isinstance(other, (int, float)) else NotImplemented

    def equality(self: Any, other: Any) -> Any:
        if bridge.is_proxy(other):
            return method(self, other)
        if type(other).__module__.partition(".")[0] in ("__main__", *_RUNNERS):
            # A matcher of the tests, such as `pytest.approx`, decides for itself.
            return NotImplemented
        before, answer, after = (method(self, each) for each in (decoy(other, 1), other, decoy(other, -1)))
        if answer is NotImplemented or hasattr(type(answer), "__len__"):
            return answer if type(answer).__module__ == "numpy" or _is_table(answer) else NotImplemented
        equal = name == "__eq__"
        fooled = any(each is not NotImplemented and bool(each) == equal for each in (before, after))
        return (not equal) if fooled and decoy(other, 1) is not other else bool(answer)

    if not bridge.guarded:
        return method
    return equality if name in ("__eq__", "__ne__") else closeness if name in _CLOSENESS else method


def _is_table(answer: Any) -> bool:
    """Whether a comparison gave a result for each element, as pandas does, and so has no truth of its own."""
    try:
        bool(answer)
    except ValueError:
        return True
    return False


class ProxyClass(ABCMeta):
    """The metaclass of proxy classes. It forwards operations on the class itself, such as calling it."""

    _bridge: Bridge

    def _instance(cls, plain: Any) -> Any:
        """A new proxy. `plain` is its value, if its class extends an immutable built-in type."""
        base: Any = next(kind for kind in cls.__mro__ if not isinstance(kind, ProxyClass))
        return base.__new__(cls, *([plain] if base in IMMUTABLE else []))

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_abc_") or name in ("_bridge", "__isabstractmethod__"):
            raise AttributeError(name)
        return cls._bridge.request("get", cls, name)

    def __setattr__(cls, name: str, value: Any) -> None:
        if name in ("_abc_impl", "__abstractmethods__"):
            return type.__setattr__(cls, name, value)
        cls._bridge.request("set", cls, name, (), value)
        return None

    def __call__(cls, /, *arguments: Any, **keywords: Any) -> Any:
        return cls._bridge.request("special", cls, "__call__", tuple(keywords.items()), *arguments)

    # An enum's class is a collection.
    def __iter__(cls) -> Any:
        return cls._bridge.request("special", cls, "__iter__")

    def __len__(cls) -> Any:
        return cls._bridge.request("special", cls, "__len__")

    def __bool__(cls) -> bool:
        return True

    def __getitem__(cls, key: Any) -> Any:
        return cls._bridge.request("item", cls, key)


def proxy_class(
    bridge: Bridge,
    name: str,
    bases: list[type],
    ancestors: list[tuple[str, str]],
    methods: dict[str, bool],
    public: tuple[str, str] | None,
) -> Any:
    """A class with the name, the bases and the special methods of a class of the other process."""
    known = [kind for kind in map(find_class, ancestors) if kind]
    native = [k for k in known if k in (*IMMUTABLE, list, dict, set) or issubclass(k, BaseException)][:1]
    real = public and find_class(public)

    def get(self: Any, attribute: str) -> Any:
        if attribute == "__class__" and real:
            return real
        if attribute in _LOCAL:
            return object.__getattribute__(self, attribute)
        return bridge.request("get", self, attribute)

    def assign(self: Any, attribute: str, value: Any) -> None:
        if attribute in _LOCAL:
            object.__setattr__(self, attribute, value)
        else:
            bridge.request("set", self, attribute, (), value)

    body: dict[str, Any] = {
        **{each: _forward(bridge, each) if methods[each] else None for each in FORWARDED & methods.keys()},
        "_bridge": bridge,
        "__module__": "solution",
        "__getattribute__": get,
        "__setattr__": assign,
        "__delattr__": lambda self, attribute: bridge.request("delete", self, attribute),
        "__copy__": lambda self: bridge.request("copy", self, "copy"),
        "__deepcopy__": lambda self, _: bridge.request("copy", self, "deepcopy"),
    }
    inherited = [kind for kind in native if not any(issubclass(base, kind) for base in bases)]
    made: Any = ProxyClass(name, (*bases, *inherited), body)
    for kind in known:
        if isinstance(kind, ABCMeta):
            kind.register(made)
    return made
