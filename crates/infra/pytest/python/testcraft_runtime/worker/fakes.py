"""What the worker uses for `unittest.mock`, whose autospecs take a hundred times longer to make.

It also notices when the code depends on a result that the case did not set, which a real mock would invent.
"""

from __future__ import annotations

import functools
import inspect
from typing import Any, NamedTuple

_UNSET: Any = object()


class Shared:
    """The state that all fakes share."""

    has_invented_answer = False
    # For each class that is faked, the methods whose results the code uses.
    answered: dict[type, set[str]] = {}
    # The attributes of outbound calls' results that a case is to set, such as `.return_value.stdout`.
    answer_paths: set[str] = set()
    # What the calls of this run have given, among which are the HTTP responses.
    results: list[Fake] = []
    # From this status on, `raise_for_status` raises.
    lowest_error = 400


class Call(NamedTuple):
    """The arguments of one call of a fake."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def create_autospec(spec: type, *, instance: bool) -> Fake:
    return Fake(spec)


class Fake:
    """A fast imitation of `MagicMock`, and of an autospec if it is given a class."""

    side_effect: Any = None
    _answer: Any = _UNSET
    _signature: inspect.Signature | None = None
    _is_async = False
    _must_answer = False

    def __init__(self, spec: type | None = None, root: Fake | None = None, path: str = "") -> None:
        self._spec, self._root, self._path = spec, self if root is None else root, path
        self.call_args_list: list[Call] = []
        self.called_paths: list[str] = []

    @staticmethod
    def is_invented(value: object) -> bool:
        """Whether it is something that a fake made up."""
        return type(value) is Fake and value._root is not value

    @classmethod
    def asynchronous(cls) -> Fake:
        fake = cls()
        fake._is_async = True
        return fake

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._spec or Fake

    @property
    def call_count(self) -> int:
        return len(self.call_args_list)

    @property
    def call_args(self) -> Call:
        return self.call_args_list[-1]

    @property
    def return_value(self) -> Any:
        if self._answer is _UNSET:
            Shared.has_invented_answer |= f"{self._path}.return_value" in Shared.answer_paths
            self._answer = Fake(None, self._root, f"{self._path}.return_value")
            self._answer._is_async = self._is_async
            Shared.results.append(self._answer)
        return self._answer

    @return_value.setter
    def return_value(self, answer: object) -> None:
        self._answer, self._must_answer = answer, False

    def __getattr__(self, name: str) -> Fake:
        if name.startswith("__") or (self._spec is not None and not hasattr(self._spec, name)):
            raise AttributeError(f"Mock object has no attribute {name!r}")
        return self._child(name)

    def _child(self, name: str) -> Fake:
        child = vars(self).get(name)
        if child is None:
            Shared.has_invented_answer |= f"{self._path}.{name}" in Shared.answer_paths
            child = vars(self)[name] = Fake(None, self._root, f"{self._path}.{name}")
            child._is_async = self._is_async or name == "__aenter__"
            if self._spec is not None:
                child._signature, child._is_async = _method(self._spec, name)
                child._must_answer = name in Shared.answered.get(self._spec, ())
        return child

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._signature is not None:
            self._signature.bind(*args, **kwargs)
        self.call_args_list.append(Call(args, kwargs))
        self._root.called_paths.append(self._path)
        return self._respond_later() if self._is_async else self._respond()

    async def _respond_later(self) -> object:
        return self._respond()

    def _respond(self) -> object:
        effect = self.side_effect
        if effect is None:
            Shared.has_invented_answer |= self._must_answer
            return self.return_value
        if isinstance(effect, tuple):
            Shared.has_invented_answer |= self.call_count > len(effect)
            effect = effect[self.call_count - 1] if self.call_count <= len(effect) else StopIteration
        if isinstance(effect, BaseException) or (isinstance(effect, type) and issubclass(effect, BaseException)):
            raise effect
        return effect

    def __eq__(self, other: object) -> bool:
        Shared.has_invented_answer |= self._root is not self
        return self is other

    __hash__ = object.__hash__
    __enter__ = property(lambda self: self._special("__enter__"))
    __aenter__ = property(lambda self: self._special("__aenter__"))

    def _special(self, name: str) -> Fake:
        if self._spec is not None and not hasattr(self._spec, name):
            raise TypeError("the mock does not support the context manager protocol")
        return self._child(name)

    def __exit__(self, *_: object) -> None:
        return None

    async def __aexit__(self, *_: object) -> None:
        return None


def contradicts_itself(response: Fake) -> bool:
    """Whether it is a response that no server could cause, such as a 403 whose `raise_for_status` passes."""
    given = vars(response)
    said = {name: given[name] for name in ("status_code", "ok", "is_success") if isinstance(given.get(name), int)}
    check = given.get("raise_for_status")
    if isinstance(check, Fake) and (check.call_count or check.side_effect is not None):
        said["raises"] = check.side_effect is not None

    def fits(status: int) -> bool:
        real = {"ok": status < 400, "is_success": 200 <= status < 300, "raises": status >= Shared.lowest_error}
        return said.items() <= {"status_code": status, **real}.items()

    return len(said) > 1 and not any(map(fits, [said["status_code"]] if "status_code" in said else [200, 304, 500]))


def _inventing(answer: Any, *, whole_too: bool) -> Any:
    def method(fake: Fake, *_: object) -> object:
        Shared.has_invented_answer |= whole_too or fake._root is not fake
        return answer()

    return method


# What a `MagicMock` answers to each, which is what a test would see if a mutant led the code there.
for _names, _answer in (
    ("bool", lambda: True), ("str repr format", lambda: "<MagicMock>"), ("len", int), ("int index", lambda: 1),
    ("float", lambda: 1.0), ("iter", lambda: iter(())), ("contains", bool), ("lt le gt ge", lambda: NotImplemented),
    ("getitem setitem add sub mul truediv radd rsub rmul rtruediv neg", Fake),
):  # fmt: skip
    for _name in _names.split():
        setattr(Fake, f"__{_name}__", _inventing(_answer, whole_too=_name != "bool"))

RAISING = Fake._respond.__code__
STAND_INS: dict[str, object] = {
    "unittest.mock:create_autospec": create_autospec,
    "unittest.mock:MagicMock": Fake,
    "unittest.mock:AsyncMock": Fake.asynchronous,
}


@functools.cache
def _method(spec: type, name: str) -> tuple[inspect.Signature | None, bool]:
    member = inspect.getattr_static(spec, name, None)
    if not inspect.isfunction(member):
        return None, inspect.iscoroutinefunction(getattr(member, "__func__", None))
    try:
        signature = inspect.signature(member.__get__(object()))
    except (NameError, ValueError):
        signature = None
    return signature, inspect.iscoroutinefunction(member)
