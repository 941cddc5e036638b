"""Hands a regular expression to the engine as a tree, parsed by Python itself so the dialect is exact."""

from __future__ import annotations

import re
from typing import Any

from testcraft_runtime.mutation.regexes import parse_pattern
from testcraft_runtime.protocol import Pattern

# In the order that a reader would rather see them.
_ALPHABET = "abcdefxyz1234567890ABCDEFXYZ -_.,:;/@+#!?=*()[]<>&'\"\n\té"
_CATEGORIES = {"DIGIT": r"\d", "NOT_DIGIT": r"\D", "SPACE": r"\s", "NOT_SPACE": r"\S", "WORD": r"\w", "NOT_WORD": r"\W"}
_NOTHING: Pattern = {"sequence": []}


def tree_of(pattern: re.Pattern[Any]) -> Pattern:
    return _sequence(parse_pattern(pattern.pattern, pattern.flags))


def _sequence(items: Any) -> Pattern:
    return {"sequence": [_item(str(op), argument) for op, argument in items]}


def _item(op: str, argument: Any) -> Pattern:
    if op == "LITERAL":
        return {"one_of": _printable(chr(argument))}
    if op == "NOT_LITERAL":
        return {"one_of": _ALPHABET.replace(chr(argument), "").replace("\n", "")}
    if op == "ANY":
        return {"one_of": _ALPHABET.replace("\n", "")}
    if op == "IN":
        return {"one_of": _printable(_members(argument))}
    if op == "BRANCH":
        return {"choice": [_sequence(branch) for branch in argument[1]]}
    if op == "SUBPATTERN":
        return _sequence(argument[3])
    if op == "ATOMIC_GROUP":
        return _sequence(argument)
    if op.endswith("_REPEAT"):
        return {"repeat": {"least": argument[0], "most": min(argument[1], 1000), "item": _sequence(argument[2])}}
    return _NOTHING


def _printable(text: str) -> str:
    return "".join(character for character in text if not "\ud800" <= character <= "\udfff")


def _members(items: Any) -> str:
    named = ""
    for op, argument in items:
        if str(op) == "LITERAL":
            named += chr(argument)
        elif str(op) == "RANGE":
            low, high = argument
            named += "".join(c for c in _ALPHABET if low <= ord(c) <= high) or chr(low)
        elif str(op) == "CATEGORY":
            named += "".join(re.findall(_CATEGORIES[str(argument)[len("CATEGORY_") :]], _ALPHABET))
    if str(items[0][0]) == "NEGATE":
        return "".join(character for character in _ALPHABET if character not in named)
    return named


def samples_of(pattern: re.Pattern[str]) -> list[str]:
    """A few different matches, unless the expression also looks around or refers back."""
    return list(dict.fromkeys(_sample(tree_of(pattern), variant) for variant in range(3)))


def _sample(tree: Pattern, variant: int) -> str:
    if repeat := tree.get("repeat"):
        count = max(repeat["least"], min(repeat["most"], 3))
        return "".join(_sample(repeat["item"], variant + turn) for turn in range(count))
    if characters := tree.get("one_of"):
        return characters[variant % len(characters)]
    if choices := tree.get("choice"):
        return _sample(choices[variant % len(choices)], variant)
    return "".join(_sample(part, variant) for part in tree.get("sequence", ()))
