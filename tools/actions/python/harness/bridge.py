"""The connection between the process of the tests and that of the graded code.

Plain values are copied. Lists, dicts, sets and arrays are copied too, and each message carries the changes to
those that both sides still hold. Any other object stays where it is, and the other side gets a proxy.
"""

from __future__ import annotations

import marshal
import sys
from _operator import is_
from _thread import RLock
from time import process_time

from amicus.tools.actions.python.harness.proxies import (
    FORWARDED,
    IMMUTABLE,
    ProxyClass,
    find_class,
    proxy_class,
    public_name,
    special_methods,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import IO, Any, NoReturn

_SCALARS = {type(None), bool, int, float, complex, str, bytes, type(...)}
_CONTAINERS = {
    *(("builtins", name) for name in ("list", "dict", "set", "bytearray")),
    *(("collections", name) for name in ("deque", "Counter", "OrderedDict", "defaultdict")),
    ("numpy", "ndarray"),
}
# These are rebuilt from the arguments that `__reduce__` gives.
_VALUES = {
    *(("builtins", name) for name in ("range", "slice")),
    *(("datetime", name) for name in ("date", "time", "datetime", "timedelta", "timezone")),
    *((module, name) for module in ("pathlib", "pathlib._local") for name in ("PosixPath", "PurePosixPath")),
    ("decimal", "Decimal"),
    ("fractions", "Fraction"),
    ("zoneinfo", "ZoneInfo"),
}
_INTERNALS = ("frame", "code", "traceback", "cell")
# The only special attributes of the tests' objects that graded code may read.
_HARMLESS = (
    "__name__",
    "__qualname__",
    "__doc__",
    "__module__",
    "__dict__",
    "__annotations__",
    "__signature__",
)


class Bridge:
    """One end of the connection. Each end answers the other's requests while it waits for a reply.

    The `guarded` end is that of the tests. It trusts nothing that it receives, and `named` holds the names
    that the tests use. `lost` is called if the other end closes or sends an invalid message.
    """

    def __init__(
        self, reader: IO[bytes], writer: IO[bytes], lost: Callable[[], NoReturn], guarded: bool
    ) -> None:
        self.guarded, self.lost = guarded, lost
        self.named: set[str] = set()
        self.perform: Callable[..., Any] = self._perform
        self.wait: Callable[[], object] = lambda: None
        self._reader, self._writer = reader, writer
        self._exported: dict[int, Any] = {}
        self._proxies: dict[int, Any] = {}
        self._proxy_keys: dict[int, int] = {}
        self._proxy_classes: dict[int, Any] = {}
        self._described: dict[int, type] = {}
        # Each shared container, with its entries as they were when both sides last agreed.
        self._shared: dict[int, list[Any]] = {}
        self._shared_keys: dict[int, int] = {}
        self._unsent: list[int] = []
        self._last_key = int(guarded)
        self._decoding = 0
        self._spent = 0.0
        self._began: float | None = None
        # Threads of the graded code may call a function of the tests at the same time.
        self._lock = RLock()

    def request(self, action: str, *arguments: Any) -> Any:
        """Has the other side perform an action, and returns its result or raises its exception."""
        with self._lock:
            if self._began is not None:
                return self._exchange(action, arguments)
            self._began = process_time()
            try:
                return self._exchange(action, arguments)
            finally:
                self._spent, self._began = self.cpu_seconds(), None

    def cpu_seconds(self) -> float:
        """The CPU time that this process has spent on its requests, including the one in progress."""
        return self._spent + (0 if self._began is None else process_time() - self._began)

    def _exchange(self, action: str, arguments: tuple[Any, ...]) -> Any:
        self._send(action, arguments)
        while True:
            kind, value = self._receive()
            if kind == "return":
                return value
            if kind == "argument":
                return arguments[value]
            if kind == "raise":
                raise value
            self._answer(kind, value)

    def serve(self) -> NoReturn:
        """Answers requests until the other side closes."""
        while True:
            self._answer(*self._receive())

    def is_proxy(self, value: object) -> bool:
        """Whether the value is a proxy for an object in the other process."""
        return id(value) in self._proxy_keys

    def _answer(self, action: str, arguments: tuple[Any, ...]) -> None:
        try:
            result = self.perform(action, *arguments)
            same = [index for index, argument in enumerate(arguments) if argument is result]
            self._send(*(("argument", same[0]) if same else ("return", result)))
        except BaseException as error:
            self._send("raise", error)

    def _perform(self, action: str, target: Any, name: Any, keywords: Any = (), *arguments: Any) -> Any:
        if self.guarded and (id(target) not in self._exported or _is_private(action, target, name)):
            raise AttributeError(name)
        if action == "get" and name == "__signature__" and type(target).__name__ == "function":
            # The other side cannot work it out, since it gets no code objects.
            return __import__("inspect").signature(target)
        if action == "get":
            return getattr(target, name)
        if action == "set":
            return setattr(target, name, *arguments)
        if action == "delete":
            return delattr(target, name)
        if action == "item":
            return target[name]
        if action == "copy" and name in ("copy", "deepcopy"):
            return getattr(__import__("copy"), name)(target)
        if name not in FORWARDED:
            raise AttributeError(name)
        # As the interpreter does, this looks a special method up on the type alone.
        method = next((vars(kind)[name] for kind in type(target).__mro__ if name in vars(kind)), None)
        if method is None:
            raise TypeError(f"'{type(target).__name__}' object has no {name}")
        bound = method.__get__(target, type(target)) if hasattr(method, "__get__") else method
        return bound(*arguments, **dict(keywords))

    def _send(self, kind: str, value: Any) -> None:
        encoded = self._encode(value)
        # Hashing a proxy makes a request while containers are still being filled.
        settled = not self._decoding
        if settled:
            self._unsent += [key for key, entry in self._shared.items() if _has_changed(*entry)]
        contents = []
        while self._unsent:
            entry = self._shared[key := self._unsent.pop()]
            entry[1] = _entries(entry[0])
            contents.append((key, self._encode_all(entry[1])))
        data = marshal.dumps((kind, encoded, contents, self._release() if settled else []))
        try:
            self._writer.write(len(data).to_bytes(8, "big") + data)
            self._writer.flush()
        except OSError:
            self.lost()

    def _release(self) -> list[int]:
        """Stops sharing the containers that nothing on this side refers to any more."""
        released = []
        for key in list(self._shared):
            if sys.getrefcount(self._shared[key][0]) <= 2:
                self._forget(key)
                released.append(key)
        return released

    def _forget(self, key: int) -> None:
        del self._shared_keys[id(self._shared.pop(key)[0])]

    def _receive(self) -> tuple[str, Any]:
        self.wait()
        self._decoding += 1
        try:
            size = int.from_bytes(self._reader.read(8), "big")
            kind, encoded, contents, released = marshal.loads(self._reader.read(size))
            value = self._decode(encoded)
            for key, entries in contents:
                entry = self._shared[key]
                _fill(entry[0], self._decode_all(entries))
                entry[1] = _entries(entry[0])
            for key in released:
                self._forget(key)
            return kind, value
        except Exception:
            self.lost()
        finally:
            self._decoding -= 1

    def _encode_all(self, values: Any) -> list[Any]:
        return [value if type(value) in _SCALARS else self._encode(value) for value in values]

    def _decode_all(self, values: Any) -> list[Any]:
        return [value if type(value) in _SCALARS else self._decode(value) for value in values]

    def _encode(self, value: Any) -> Any:
        kind = type(value)
        if kind in _SCALARS:
            return value
        if kind is tuple or kind is frozenset:
            return kind.__name__, self._encode_all(value)
        if id(value) in self._proxy_keys:
            return "yours", self._proxy_keys[id(value)]
        if id(value) in self._shared_keys:
            return "shared", self._shared_keys[id(value)]
        name = (kind.__module__, kind.__name__)
        if name in _CONTAINERS and (shape := _shape(value)) is not None:
            self._last_key += 2
            self._share(self._last_key, value)
            self._unsent.append(self._last_key)
            return "container", self._last_key, name, self._encode_all(shape)
        if name in _VALUES and (arguments := _arguments(value)) is not None:
            return "value", name, self._encode_all(arguments)
        if (
            name[0] == "numpy"
            and hasattr(value, "dtype")
            and value.dtype.kind in "biufcmMSU"
            and not value.shape
        ):
            return "number", value.dtype.str, value.tobytes()
        if value is NotImplemented:
            return ("not implemented",)
        if kind is type(sys):
            return "module", value.__name__
        if name[0] == "builtins" and name[1] in _INTERNALS and self.guarded:
            return None
        if isinstance(value, type):
            return ("library", public) if (public := public_name(value)) else self._describe(value)
        if isinstance(value, BaseException) and (public := public_name(kind)):
            reduced: Any = value.__reduce__()
            fields = dict(*reduced[2:3], __cause__=value.__cause__)
            return "error", public, self._encode_all(reduced[1]), self._encode(tuple(fields.items()))
        self._exported[id(value)] = value
        base = next((base for base in IMMUTABLE if issubclass(kind, base)), None)
        plain = base and IMMUTABLE[base](value)
        return "proxy", id(value), self._describe(kind), self._encode(plain)

    def _describe(self, kind: type) -> tuple[Any, ...]:
        if id(kind) in self._proxy_keys:
            return "yours", self._proxy_keys[id(kind)]
        if id(kind) in self._described:
            return "class", id(kind)
        self._described[id(kind)] = kind
        public = public_name(kind)
        if not public:
            self._exported[id(kind)] = kind
        bases = [self._describe(base) for base in kind.__bases__ if not (public or public_name(base))]
        ancestors = [name for name in map(public_name, kind.__mro__) if name]
        return "class", id(kind), kind.__name__, bases, ancestors, special_methods(kind), public

    def _decode(self, encoded: Any) -> Any:
        if type(encoded) in _SCALARS:
            return encoded
        tag, *parts = encoded
        return _DECODERS[tag](self, *parts)

    def _share(self, key: int, container: Any) -> Any:
        self._shared[key], self._shared_keys[id(container)] = [container, None], key
        return container

    def _container(self, key: int, name: tuple[str, str], shape: list[Any]) -> Any:
        return self._share(key, self._built(_CONTAINERS, name, shape))

    def _built(self, allowed: set[tuple[str, str]], name: tuple[str, str], arguments: list[Any]) -> Any:
        if name not in allowed:
            raise ValueError(name)
        made = find_class(name)(*self._decode_all(arguments))
        if name[0] == "numpy" and made.dtype.hasobject:
            raise ValueError(name)
        return made

    def _error(self, name: tuple[str, str], encoded: list[Any], fields: Any) -> Any:
        kind, arguments = find_class(name), self._decode_all(encoded)
        if not (kind and issubclass(kind, BaseException)):
            kind = Exception
        try:
            error = kind(*arguments)
        except Exception:
            error = kind.__new__(kind, *arguments)
        for field, value in self._decode(fields):
            if field == "__cause__" or not field.startswith("__"):
                setattr(error, field, value)
        return error

    def _class(self, key: int, *description: Any) -> ProxyClass:
        if description:
            name, bases, ancestors, methods, public = description
            made = proxy_class(self, name, self._decode_all(bases), ancestors, methods, public)
            self._proxy_classes[key], self._proxy_keys[id(made)] = made, key
        found: ProxyClass = self._proxy_classes[key]
        return found

    def _proxy(self, key: int, description: Any, plain: Any) -> Any:
        kind, value = self._decode(description), self._decode(plain)
        if key not in self._proxies:
            self._proxies[key] = proxy = ProxyClass._instance(kind, value)
            self._proxy_keys[id(proxy)] = key
        return self._proxies[key]


_DECODERS: dict[str, Callable[..., Any]] = {
    "tuple": lambda bridge, values: tuple(bridge._decode_all(values)),
    "frozenset": lambda bridge, values: frozenset(bridge._decode_all(values)),
    "yours": lambda bridge, key: bridge._exported[key],
    "shared": lambda bridge, key: bridge._shared[key][0],
    "container": Bridge._container,
    "value": lambda bridge, name, arguments: bridge._built(_VALUES, name, arguments),
    "number": lambda _, dtype, data: __import__("numpy").ndarray((), dtype, data or b"\0" * 4)[()],
    "not implemented": lambda _: NotImplemented,
    "module": lambda _, name: _module(name),
    "library": lambda _, name: find_class(name),
    "error": Bridge._error,
    "class": Bridge._class,
    "proxy": Bridge._proxy,
}


def _is_private(action: str, target: object, name: str) -> bool:
    """Whether a request of the graded code would lead from an object of the tests to their code or state."""
    if action == "get":
        return name.startswith("__") and name not in _HARMLESS
    return action in ("set", "delete") and (name.startswith("__") or isinstance(target, type))


def _module(name: str) -> Any:
    """This side's own copy of a module, which the other side cannot have patched."""
    if name == "__main__" or name.startswith("amicus"):
        return None
    __import__(name)
    return sys.modules[name]


def _arguments(value: Any) -> tuple[Any, ...] | None:
    """What rebuilds a value of the standard library, or None if it holds a time zone of another library."""
    zone = getattr(value, "tzinfo", None)
    if zone is not None and (type(zone).__module__, type(zone).__name__) not in _VALUES:
        return None
    return (value.key,) if type(value).__name__ == "ZoneInfo" else tuple(value.__reduce__()[1])


def _shape(container: Any) -> tuple[Any, ...] | None:
    """The arguments that make an empty container like this one, or None if it cannot be copied."""
    name = type(container).__name__
    if name == "ndarray":
        return (container.shape, container.dtype.str) if container.dtype.kind in "biufcmMSU" else None
    if name == "deque":
        return (), container.maxlen
    return (container.default_factory,) if name == "defaultdict" else ()


def _is_buffer(container: Any) -> bool:
    return type(container).__name__ in ("bytearray", "ndarray")


def _entries(container: Any) -> list[Any]:
    if isinstance(container, dict):
        return [*container, *container.values()]
    if _is_buffer(container):
        return [bytes(container) if isinstance(container, bytearray) else container.tobytes()]
    return list(container)


def _has_changed(container: Any, before: list[Any] | None) -> bool:
    if before is None:
        return False
    now = container if type(container) is list else _entries(container)
    if len(now) != len(before):
        return True
    return not all(map(is_, now, before)) and not (_is_buffer(container) and now == before)


def _fill(container: Any, entries: list[Any]) -> None:
    if type(container).__name__ == "ndarray":
        container[...] = type(container)(container.shape, container.dtype, entries[0])
        return
    container.clear()
    if isinstance(container, dict):
        half = len(entries) // 2
        for index in range(half):
            container[entries[index]] = entries[half + index]
    elif isinstance(container, set):
        container.update(entries)
    else:
        container.extend(entries[0] if isinstance(container, bytearray) else entries)
