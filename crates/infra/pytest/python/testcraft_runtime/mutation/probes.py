"""What instrumented code calls while it runs. The names live in `builtins`, so the module's globals stay clean."""

from __future__ import annotations

import builtins
import contextlib
import datetime
import enum
import functools
import inspect
import itertools
import operator
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from testcraft_runtime.mutation import results

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "In": lambda item, container: item in container,
    "NotIn": lambda item, container: item not in container,
}
_NUMBERS = frozenset({int, float, Decimal})
_ORDERED = _NUMBERS | {datetime.timedelta, datetime.datetime, datetime.date, datetime.time}
_TURNS_WATCHED = 300
_MAX_CAUGHT = 8
_CONTAINERS = (dict, set, frozenset, list, tuple, range)


class TooManyTurns(BaseException):
    """The code made too many turns (loop iterations and calls). Unlike a time limit, this is repeatable."""


class Setting(NamedTuple):
    """How one run is instrumented."""

    turns: int
    mutant: int = -1
    reverses_order: bool = False  # iterate sets and folders backwards, as another hash seed or disk might
    wanted: Collection[int] = ()  # the sites whose operands the engine wants to see


hits: set[int] = set()
caught: list[BaseException] = []
# For each site: a relation ("equal", "member", "affix" or "pattern") and its two sides.
operands: dict[int, tuple[str, Any, Any]] = {}
# For each site of a comparison: its operator, the goals at and beside its boundary, and which side that is.
comparisons: dict[int, tuple[Callable[[Any, Any], Any], bool, int, int, int]] = {}

_IDLE = Setting(turns=1 << 62)
_setting = _IDLE
_wanted: Collection[int] = ()
_turns = 0
_link: Any = None
_names: dict[str, Any] = vars(builtins)


@contextlib.contextmanager
def observing(setting: Setting) -> Iterator[None]:
    start(setting)
    try:
        yield
    finally:
        stop()


def start(setting: Setting) -> None:
    global _setting, _wanted, _turns
    hits.clear()
    operands.clear()
    caught.clear()
    _setting, _wanted, _turns, _names["_tc_mutant"] = setting, setting.wanted, 0, setting.mutant


def stop() -> None:
    global _setting, _wanted
    _setting, _wanted, _names["_tc_mutant"] = _IDLE, (), -1


def allow_more_turns() -> None:
    """For tearing down after a run that has used them up."""
    global _setting
    _setting = _setting._replace(turns=_turns + _setting.turns)


def current() -> Setting:
    return _setting


def turns_taken() -> int:
    return _turns


def _turn(goal: int) -> bool:
    global _turns
    hits.add(goal)
    _turns += 1
    if _turns > _setting.turns:
        raise TooManyTurns
    return True


def _after(goal: int, value: object) -> object:
    hits.add(goal)
    return value


def _truth(if_true: int, if_false: int, value: object) -> bool:
    if value:
        hits.add(if_true)
        return True
    hits.add(if_false)
    return False


def _compare(site: int, left: Any, right: Any) -> Any:
    compare, is_membership, at, beside, side = comparisons[site]
    if site in _wanted and _turns < _TURNS_WATCHED:
        _note(site, is_membership, left, right)
    result = compare(left, right)
    if at >= 0 and type(left) in _ORDERED and type(right) in _ORDERED:
        if left == right:
            hits.add(at)
        elif type(left) is int and type(right) is int and left - right == side:
            hits.add(beside)
    return result


def _note(site: int, is_membership: bool, left: Any, right: Any) -> None:
    if is_membership:
        if isinstance(right, str):
            operands[site] = ("affix", right, left)
        elif isinstance(right, _CONTAINERS):
            operands[site] = ("member", left, list(itertools.islice(right, 40)))
        return
    known = operands.get(site)
    kinds = {type(left), type(right), *(map(type, known[1:]) if known else ())}
    if not (known and kinds <= {int, float} and abs(known[1] - known[2]) <= abs(left - right)):
        operands[site] = ("equal", left, right)


def _compare_and_keep(site: int, left: Any, right: Any) -> Any:
    """One link of `a < b < c`, which must evaluate `b` only once."""
    global _link
    result = _compare(site, left, right)
    _link = right
    return result


def _item(site: int, container: Any, key: Any) -> Any:
    try:
        return container[key]
    except KeyError:
        if site in _wanted:
            _note_keys(site, container, key)
        raise


def _note_keys(site: int, container: Any, key: Any) -> None:
    if isinstance(container, enum.EnumMeta):
        operands[site] = ("member", key, list(container.__members__))
    elif isinstance(container, dict):
        operands[site] = ("member", key, list(itertools.islice(container, 40)))


def _spy(site: int, method: Any) -> Any:
    """Sees the arguments of a prefix test, a look-up or a regular expression."""
    if site not in _wanted:
        return method

    def spied(*args: Any, **kwargs: Any) -> Any:
        owner = getattr(method, "__self__", None)
        if isinstance(owner, re.Pattern) and args:
            operands[site] = ("pattern", args[-1] if method.__name__ == "sub" else args[0], owner)
        elif getattr(method, "__module__", None) == "re" and len(args) > 1:
            pattern = re.compile(args[0], kwargs.get("flags", 0)) if isinstance(args[0], (str, bytes)) else args[0]
            operands[site] = ("pattern", args[-1] if method.__name__ == "sub" else args[1], pattern)
        elif getattr(method, "__name__", None) == "compare_digest" and len(args) == 2:
            operands[site] = ("equal", *args)
        elif isinstance(owner, (str, bytes)) and args:
            operands[site] = ("affix", owner, args[0])
        elif isinstance(owner, Mapping) and args:
            _note_keys(site, owner, args[0])
        return method(*args, **kwargs)

    return spied


def _in_order(iterable: Any) -> Any:
    if _setting.reverses_order and type(iterable) in (set, frozenset):
        return list(iterable)[::-1]
    return iterable


def _listed(entries: Any) -> Any:
    """Another file system would list a folder in another order."""
    if not _setting.reverses_order:
        return entries
    if type(entries) is list:
        return entries[::-1] if all(isinstance(entry, (str, bytes)) for entry in entries) else entries
    source = getattr(getattr(entries, "gi_frame", None), "f_globals", {}).get("__name__", "")
    if source == "os":
        return map(_reversed_in_place, entries)
    return iter(list(entries)[::-1]) if source.startswith(("glob", "pathlib")) else entries


def _reversed_in_place(step: tuple[str, list[str], list[str]]) -> object:
    step[1].reverse()
    step[2].reverse()
    return step


def _catch(goal: int) -> None:
    hits.add(goal)
    error = sys.exc_info()[1]
    if error is not None and _setting is not _IDLE and _setting.mutant < 0 and len(caught) < _MAX_CAUGHT:
        caught.append(error)


def _is_outermost(is_product: Callable[[str], bool], goal: int) -> bool:
    """Whether the call comes from outside the project's code. Within it, another result would mostly crash."""
    caller = sys._getframe(2).f_back
    if caller is not None and is_product(caller.f_code.co_filename):
        return False
    hits.add(goal)
    return True


def _is_on_outermost(is_product: Callable[[str], bool], goal: int, mutant: int) -> bool:
    return _is_outermost(is_product, goal) and _setting.mutant == mutant


def _result(is_product: Callable[[str], bool], goal: int, first_mutant: int, value: object) -> object:
    way = _setting.mutant - first_mutant
    return results.other(value, way) if _is_outermost(is_product, goal) and 0 <= way < results.COUNT else value


def _guard(goal: int, mutant: int, decorator: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        guarded = decorator(function)
        if guarded is function or not inspect.isfunction(guarded) or inspect.iscoroutinefunction(guarded):
            return guarded

        @functools.wraps(guarded)
        def either(*args: Any, **kwargs: Any) -> Any:
            hits.add(goal)
            return (function if _setting.mutant == mutant else guarded)(*args, **kwargs)

        return either

    return decorate


def install(is_product: Callable[[str], bool]) -> None:
    _names.update(
        _tc_mutant=-1,
        _tc_hit=hits.add,
        _tc_turn=_turn,
        _tc_catch=_catch,
        _tc_is_on_outermost=functools.partial(_is_on_outermost, functools.cache(is_product)),
        _tc_result=functools.partial(_result, functools.cache(is_product)),
        _tc_as_it_is=lambda definition: definition,
        _tc_after=_after,
        _tc_guard=_guard,
        _tc_truth=_truth,
        _tc_compare=_compare,
        _tc_compare_and_keep=_compare_and_keep,
        _tc_kept=lambda: _link,
        _tc_item=_item,
        _tc_spy=_spy,
        _tc_in_order=_in_order,
        _tc_listed=_listed,
    )
