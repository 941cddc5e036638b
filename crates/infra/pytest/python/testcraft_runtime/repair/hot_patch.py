"""Applies a small edit to modules that are already imported, which costs far less than importing them again.

Only the edited function or statement is compiled. That is close to what a fresh process would see, and not the
same, so it may only choose the edits that get a real run.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from testcraft_runtime.project import Project, file_of, live_functions, substitute_code
from testcraft_runtime.syntax import FUNCTIONS, first_line, nodes_in

_DEFINITIONS = (*FUNCTIONS, ast.ClassDef)


class LoadedFile:
    """One source file, as it is loaded."""

    def __init__(self, project: Project, path: str) -> None:
        self._file = project.absolute(path)
        self._modules = project.modules()
        self._module = next((module for module in self._modules if file_of(module) == self._file), None)
        with open(self._file, "rb") as handle:
            self._source = handle.read()
        self._tree = ast.parse(self._source)
        lengths = map(len, self._source.splitlines(keepends=True))
        self._line_starts = [0, *itertools.accumulate(lengths)]
        self._functions = live_functions(self._file)

    def apply_edit(self, start: int, end: int, text: str) -> None:
        """Replaces these bytes of the file. It raises whatever the edited code does."""
        if self._module is None:  # the tests import it only as they run
            whole = self._source[:start] + text.encode() + self._source[end:]
            code = compile(whole, self._file, "exec", dont_inherit=True)
            substitute_code(self._file, lambda: code)
            return
        classes, siblings = [], self._tree.body
        while isinstance(unit := self._statement_at(siblings, start), ast.ClassDef):
            classes.append(unit)
            siblings = unit.body
        first, last = self._span(unit)
        edited = self._source[first:start] + text.encode() + self._source[end : max(last, end)]
        old, new = (self._parse(body, unit, classes) for body in (self._source[first:last], edited))
        owner: Any = self._module
        statements: list[Any] = new.body
        for outer in classes:
            owner, statements = vars(owner)[outer.name], statements[0].body
        if not any(isinstance(node, FUNCTIONS) for node in ast.walk(unit)):
            self._run_again(statements, siblings[siblings.index(unit) + 1 :], owner)
            return
        for before, after in _pairs(self._compile(old), self._compile(new)):
            for function in self._functions.get((before.co_name, before.co_firstlineno), ()):
                if function.__code__.co_freevars == after.co_freevars:
                    function.__code__ = after
                    self._renew_defaults(function, unit, statements[-1], owner)

    def _span(self, statement: ast.stmt) -> tuple[int, int]:
        return self._line_starts[first_line(statement) - 1], self._line_starts[statement.end_lineno or 0]

    def _statement_at(self, statements: list[ast.stmt], offset: int) -> ast.stmt:
        return [statement for statement in statements if self._span(statement)[0] <= offset][-1]

    def _parse(self, body: bytes, unit: ast.stmt, classes: list[ast.ClassDef]) -> ast.Module:
        """Within bare classes of the same names, so that private names and `super()` mean what they did."""
        heads = "".join(f"{' ' * depth}class {outer.name}:\n" for depth, outer in enumerate(classes))
        return ast.parse("\n" * (first_line(unit) - 1 - len(classes)) + heads + body.decode("utf-8-sig"))

    def _compile(self, tree: ast.Module) -> CodeType:
        flags: int = getattr(vars(self._module).get("annotations"), "compiler_flag", 0)  # from __future__
        code: CodeType = compile(tree, self._file, "exec", flags, dont_inherit=True)
        return code

    def _renew_defaults(self, function: FunctionType, old: ast.stmt, new: ast.stmt, owner: Any) -> None:
        if not isinstance(old, FUNCTIONS) or not isinstance(new, FUNCTIONS) or function.__code__.co_name != new.name:
            return
        if ast.dump(old.args) != ast.dump(new.args):

            def value(node: ast.expr) -> Any:
                return eval(compile(ast.Expression(node), self._file, "eval"), function.__globals__, dict(vars(owner)))

            keywords = zip(new.args.kwonlyargs, new.args.kw_defaults)
            function.__defaults__ = tuple(map(value, new.args.defaults))
            function.__kwdefaults__ = {name.arg: value(default) for name, default in keywords if default}

    def _run_again(self, edited: list[ast.stmt], later: list[ast.stmt], owner: Any) -> None:
        """Runs the edited statement, then those after it that use what it sets."""
        changed, statements = _names(edited, ast.Store), list(edited)
        for statement in later:
            if not isinstance(statement, _DEFINITIONS) and changed & _names([statement], ast.Load):
                changed |= _names([statement], ast.Store)
                statements.append(statement)
        before = dict(vars(owner))
        names = vars(owner) if isinstance(owner, ModuleType) else dict(before)
        exec(self._compile(ast.Module(statements, [])), vars(self._module), names)
        for name in changed & names.keys():
            setattr(owner, name, names[name])
            for importer in self._modules:
                if name in before and vars(importer).get(name, importer) is before[name]:
                    setattr(importer, name, names[name])


def _pairs(old: CodeType, new: CodeType) -> Iterator[tuple[CodeType, CodeType]]:
    """Each function nested in `old`, with the one that takes its place."""
    unmatched = [constant for constant in new.co_consts if isinstance(constant, CodeType)]
    for before in (constant for constant in old.co_consts if isinstance(constant, CodeType)):
        after = next((code for code in unmatched if code.co_name == before.co_name), None)
        if after is not None:
            unmatched.remove(after)
            yield before, after
            yield from _pairs(before, after)


def _names(statements: list[ast.stmt], use: type[ast.expr_context]) -> set[str]:
    return {node.id for statement in statements for node in nodes_in(statement, ast.Name) if isinstance(node.ctx, use)}
