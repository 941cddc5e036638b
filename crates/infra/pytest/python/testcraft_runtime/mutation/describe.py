"""Puts mutants into words."""

from __future__ import annotations

import ast
import re
import warnings
from importlib.util import decode_source

from testcraft_runtime.mutation.inventory import Inventory, Located, Mutant
from testcraft_runtime.protocol import MutantText

_LONGEST_TEXT = 120


def describe(path: str, inventory: Inventory) -> list[MutantText]:
    with open(path, "rb") as handle:
        lines = decode_source(handle.read()).encode().split(b"\n")  # columns count bytes
    return [_text_of(mutant, lines) for mutant in inventory.mutants]


def _text_of(mutant: Mutant, lines: list[bytes]) -> MutantText:
    node = mutant.original
    spanned = lines[node.lineno - 1 : node.end_lineno] or [b""]
    spanned[-1] = spanned[-1][: node.end_col_offset]
    column, end_column = (len(part.decode(errors="replace")) for part in (spanned[0][: node.col_offset], spanned[-1]))
    written = b"\n".join(spanned)[node.col_offset :].decode(errors="replace")
    # Both sides are laid out alike, so that they differ only in what the mutant changes.
    before = _on_one_line(node, written) if len(spanned) > 1 and mutant.is_counted else written
    before = _quoted_as_in(written, before)
    after = _raw_as_in(written, mutant.mutated) or _quoted_as_in(written, _mutated(mutant.mutated, before))
    return {
        "line": node.lineno,
        "span": {"column": column, "end_line": node.end_lineno or node.lineno, "end_column": end_column},
        "before": before if mutant.is_counted else _short(before),
        "after": after if mutant.is_counted else _short(after),
        "is_counted": mutant.is_counted,
    }


def _on_one_line(node: Located, written: str) -> str:
    """The tree itself has probes in it by now."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.unparse(ast.parse(f"({written})" if isinstance(node, ast.expr) else written))
    except (SyntaxError, RecursionError, ValueError):
        return " ".join(written.split())


def _quoted_as_in(written: str, text: str) -> str:
    return text.replace("'", '"') if "'" not in written and '"' in written and '"' not in text else text


def _raw_as_in(written: str, node: ast.AST) -> str | None:
    """A pattern stays a raw string, so that its backslashes are not doubled."""
    text, quote = getattr(node, "value", None), written[1:2]
    if not isinstance(text, str) or not written.startswith(('r"', "r'")):
        return None
    return f"r{quote}{text}{quote}" if text.isprintable() and quote not in text and text[-1:] != "\\" else None


def _mutated(node: ast.AST, before: str) -> str:
    result = getattr(node, "value", None) if isinstance(node, ast.Return) else None
    if isinstance(result, ast.Subscript):  # it does the work, and then drops the result
        work = before.removeprefix("return").strip()
        return f"{work}; return None" if re.search(r"[\w)\]][(\[]|\bawait\b|[/%]", work) else "return None"
    try:
        return ast.unparse(node)
    except (RecursionError, ValueError):
        return "something else"


def _short(text: str) -> str:
    flat = " ".join(text.split())
    return flat if len(flat) <= _LONGEST_TEXT else flat[:_LONGEST_TEXT] + "..."
