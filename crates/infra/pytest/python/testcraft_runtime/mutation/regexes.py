"""The mutants of a regular expression: a bound that is off by one, a lost anchor, a range that is too wide."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator
from typing import Any

_FUNCTIONS = {"compile", "match", "fullmatch", "search", "sub", "subn", "split", "findall", "finditer"}
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{\d*,?\d*\}|\(\?|[*+?][?+]|.", re.DOTALL)
_MEMBER = re.compile(r"\\.|\w-\w|.", re.DOTALL | re.ASCII)
_OTHERS = {
    "^": [""], "$": [""], r"\A": [""], r"\Z": [""], r"\b": [""], "+": ["*", ""], "*": ["+"], "?": [""],
    "+?": ["+"], "*?": ["*"], r"\d": [r"\w"], r"\w": [r"\d"], r"\s": [r"\S"], r"\S": ["."], r"\.": ["."],
    "|": ["(?!)|", "|(?!)"],
}  # fmt: skip
_MAX_VARIANTS = 100  # each costs a reading of the whole pattern
parse_pattern: Any = (sys.modules.get("re._parser") or sys.modules["sre_parse"]).parse


def pattern_of(node: ast.expr) -> ast.Constant | None:
    """The literal pattern in a call such as `re.compile(...)`."""
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute) or not node.args:
        return None
    is_of_re = getattr(node.func.value, "id", None) in ("re", "regex") and node.func.attr in _FUNCTIONS
    first = node.args[0]
    return first if is_of_re and isinstance(first, ast.Constant) and isinstance(first.value, (str, bytes)) else None


def is_verbose(call: ast.expr) -> bool:
    return any(getattr(node, "attr", None) in ("X", "VERBOSE") for node in ast.walk(call))


def variants(pattern: Any, *, verbose: bool = False) -> list[ast.expr]:
    """Each is valid, and differs from the pattern and from the others in more than a comment."""
    is_bytes = isinstance(pattern, bytes)
    text = pattern.decode("latin-1") if is_bytes else pattern
    original = _meaning(text, verbose)
    found: dict[str | None, str] = {}
    edits = [(token, other) for token in _TOKEN.finditer(text) for other in _instead_of(token.group())]
    for token, other in edits[:: len(edits) // _MAX_VARIANTS + 1] if original else ():
        variant = text[: token.start()] + other + text[token.end() :]
        found.setdefault(_meaning(variant, verbose), variant)
    texts = [variant for meaning, variant in found.items() if meaning not in (None, original)]
    return [ast.Constant(variant.encode("latin-1") if is_bytes else variant) for variant in texts]


def _meaning(pattern: str, verbose: bool) -> str | None:
    try:
        return repr(parse_pattern(pattern, re.VERBOSE if verbose else 0))
    except (re.error, OverflowError, RecursionError):
        return None


def _instead_of(token: str) -> Iterator[str]:
    yield from _OTHERS.get(token, ())
    if token.startswith("{"):
        for number in re.finditer(r"\d+", token):
            for bound in (int(number.group()) + 1, int(number.group()) - 1):
                yield from [f"{token[: number.start()]}{bound}{token[number.end() :]}"] * (bound >= 0)
    elif token.startswith("[") and len(token) > 2:
        members = list(_MEMBER.finditer(token, 1 + token.startswith("[^"), len(token) - 1))
        for member in members:
            others = _other_ranges(member.group()) if len(member.group()) == 3 else [""] * (len(members) > 1)
            yield from (token[: member.start()] + other + token[member.end() :] for other in others)


def _other_ranges(span: str) -> list[str]:
    """Within its own alphabet, since nobody writes `A-[` by mistake."""
    first, last = ord(span[0]), ord(span[2])
    ends = [(first, last + 1), (first - 1, last), (first, last - 1), (first + 1, last)]
    return [f"{chr(start)}-{chr(end)}" for start, end in ends if (chr(start) + chr(end)).isalnum()]
