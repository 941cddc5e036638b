"""Tells an exception that the code raises on purpose from an accident."""

from __future__ import annotations

import ast
import inspect
import linecache
import re
from types import TracebackType

from testcraft_runtime import errors, hidden_errors
from testcraft_runtime.project import RUNTIME, Project, is_stdlib
from testcraft_runtime.protocol import Accident, AccidentKind, Outcome, Raised
from testcraft_runtime.syntax import nodes_in, own_nodes, parse_file
from testcraft_runtime.worker import fakes
from testcraft_runtime.worker.literals import Literals
from testcraft_runtime.worker.sources import function_node, functions_in

_REFUSED_OPERAND = re.compile(r"unsupported operand|not supported between|can't multiply|can only concatenate")
# What these methods are there to raise.
_BY_PROTOCOL = {
    "__getitem__": LookupError,
    "__delitem__": LookupError,
    "__next__": StopIteration,
    "__getattr__": AttributeError,
}
_OPENING = ("__enter__", "__aenter__", "__iter__", "__aiter__", "open", "connect", "start", "setup", "fit")
_NEVER_MEANT = (AssertionError, NameError, RecursionError, Warning)
_LONGEST_MESSAGE = 56
_GRACE = 16  # characters beyond that, if they finish the first clause
_LOOSE_END = re.compile(r"( (an?|the|to|of|for|in|is|are|be|and|or|when|with|that|which|than|by))+$|[,:;]$")
_SHORTEST_WORDING = 14


def classify(error: BaseException, literals: Literals, target: str) -> Outcome:
    project = literals.project
    entries = [e for e in errors.tracebacks(error) if not errors.file_at(e).startswith(RUNTIME)]
    in_project = [entry for entry in entries if project.is_source(errors.file_at(entry))]
    in_target = [entry for entry in in_project if errors.file_at(entry) == target]
    symbol = next(filter(None, map(literals.symbol, type(error).__mro__)))
    raised: Raised = {"class": symbol, "message": None, "line": in_target[-1].tb_lineno if in_target else None}
    if errors.tracebacks(error)[-1].tb_frame.f_code is fakes.RAISING:
        return {"raised": raised}  # the case asked a fake to raise it, and the code lets it through
    if not isinstance(error, _NEVER_MEANT):
        if in_project and in_project[-1] is entries[-1] and errors.is_raise(in_project[-1]):
            return {"raised": {**raised, "message": own_message(error, literals)}}
        # A library may make an error class for each model, for a read of an attribute that is not there.
        is_own = literals.is_own(type(error)) and not isinstance(error, AttributeError)
        is_declared = bool(in_project) and (is_own or _is_documented(error, in_project))
        if is_declared or isinstance(error, SystemExit) or _is_refusal(error, entries):
            return {"raised": raised}
    if (type(error) is NameError and _lacks_an_optional_import(error)) or _comes_too_early(error):
        return "unfit"
    is_direct = bool(in_project) and _is_direct(entries, in_project[-1])
    return {"accident": _accident(error, project, _kind(error), is_direct)}


def of_hidden(error: BaseException, project: Project) -> Outcome:
    kind: AccidentKind = "slip" if hidden_errors.is_independent_of_input(error) else "misfit"
    return {"accident": {**_accident(error, project, kind, in_own_code=True), "is_hidden": True}}


def _accident(error: BaseException, project: Project, kind: AccidentKind, in_own_code: bool) -> Accident:
    name, place = type(error).__name__, errors.place_of(project, error)
    return {"name": name, "kind": kind, "place": place, "in_own_code": in_own_code, "is_hidden": False}


def own_message(error: BaseException, literals: Literals, longest: int = _LONGEST_MESSAGE) -> str | None:
    """The first line of the message, up to anything that another party or this machine put there."""
    text = errors.message_of(error)
    end = literals.private.find(text)
    cause = error.__cause__ or error.__context__
    if cause is not None and not literals.is_own(type(cause)):
        foreign = errors.message_of(cause)
        if len(foreign) > 12 and foreign in text:
            end = min(text.index(foreign), len(text) if end is None else end)
    unordered = re.search(r"\{b?'[^':{}]*', |<(function|class|built-in|lambda|[\w.]+ object)", text[:end])
    text = text[: unordered.start() if unordered else end].partition("\n")[0]
    if len(text) > longest:
        text = _first_clauses(text, longest)
    if unordered or end is not None:
        text = text.rstrip("'\"([: ")
    return text.rstrip() if text.strip() and literals.try_write(text) else None


def _first_clauses(text: str, longest: int) -> str:
    """Ends where a reader would pause, or else after a word that means something."""
    pauses = [pause.start() for pause in re.finditer(r"[.,:;] | \(|\.?$", text) if pause.start() >= _SHORTEST_WORDING]
    within = [end for end in pauses if end <= longest] or [end for end in pauses[:1] if end <= longest + _GRACE]
    return text[: within[-1]] if within else _LOOSE_END.sub("", text[:longest].rpartition(" ")[0])


def standard_messages(caught: list[BaseException], project: Project) -> list[str]:
    """The starts of the messages that come from Python itself, which another version may word differently."""
    found = []
    for error in (error for error in caught if error.__traceback__ and not isinstance(error, KeyError)):
        last = errors.tracebacks(error)[-1]
        home = errors.file_at(last)
        is_standard = (is_stdlib(home) and "unittest" not in home) or (project.owns(home) and not errors.is_raise(last))
        found += [errors.message_of(error)[:_SHORTEST_WORDING]] if is_standard else []
    return [start for start in found if len(start) == _SHORTEST_WORDING]


def is_argparse_exit(error: BaseException | None) -> bool:
    """Whether argparse ended the program. Its messages differ between versions of Python."""
    innermost = errors.tracebacks(error)[-1].tb_frame if isinstance(error, SystemExit) else None
    return innermost is not None and innermost.f_globals.get("__name__") == "argparse"


def _is_documented(error: BaseException, in_project: list[TracebackType]) -> bool:
    code = in_project[0].tb_frame.f_code
    if isinstance(error, _BY_PROTOCOL.get(code.co_name, ())) and len(in_project) <= 2:
        return True
    if isinstance(error, (TypeError, AttributeError)) or type(error) is Exception:
        return False
    node = functions_in(code.co_filename).get(code.co_firstlineno)
    docstring = getattr(getattr(node.body[0], "value", None), "value", None) if node else None
    promise = rf"[Rr]aises?\b[^>]{{0,80}}\b{type(error).__name__}\b"
    return isinstance(docstring, str) and re.search(promise, inspect.cleandoc(docstring)) is not None


def _is_refusal(error: BaseException, entries: list[TracebackType]) -> bool:
    """An operator method answered `NotImplemented`."""
    return len(entries) == 1 and type(error) is TypeError and bool(_REFUSED_OPERAND.search(str(error)))


def _is_direct(entries: list[TracebackType], last_own: TracebackType) -> bool:
    line = linecache.getline(errors.file_at(last_own), last_own.tb_lineno or 0)
    return last_own is entries[-1] and not line.lstrip().startswith("assert")


def _lacks_an_optional_import(error: BaseException) -> bool:
    name = re.search(r"name '(\w+)'", errors.message_of(error))
    nodes = own_nodes(parse_file(errors.file_at(errors.tracebacks(error)[-1])))
    attempts = (node for node in nodes if isinstance(node, ast.Try) and node.handlers)
    tried = (alias for attempt in attempts for alias in nodes_in(attempt, ast.alias))
    return name is not None and any(name[1] == (alias.asname or alias.name.partition(".")[0]) for alias in tried)


def _comes_too_early(error: BaseException) -> bool:
    """Whether the object lacks an attribute that it gets when it is entered or opened, as callers do first."""
    name = re.search(r"has no attribute '(\w+)'", errors.message_of(error)) if type(error) is AttributeError else None
    owner = type(errors.tracebacks(error)[-1].tb_frame.f_locals.get("self"))
    if name is None or f"'{owner.__name__}'" not in errors.message_of(error):
        return False
    openers = filter(None, (function_node(inspect.getattr_static(owner, each, None)) for each in _OPENING))
    stored = (node for opener in openers for node in nodes_in(opener, ast.Attribute) if isinstance(node.ctx, ast.Store))
    return any(node.attr == name[1] for node in stored)


def _kind(error: BaseException) -> AccidentKind:
    if isinstance(error, (NameError, ZeroDivisionError, IndexError, RecursionError)):
        return "slip"
    if "offset-naive" in errors.message_of(error):  # an annotation cannot say which kind of moment is meant
        return "bad_value"
    return "misfit" if isinstance(error, (TypeError, AttributeError)) else "bad_value"
