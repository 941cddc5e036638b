"""Adds switchable mutants to what a module evaluates as it is imported: constants, tables, patterns and defaults."""

from __future__ import annotations

import ast
import re
from typing import Any

from testcraft_runtime.mutation import mutants, regexes
from testcraft_runtime.mutation.chart import Chart, Mutant, Swap

_NAMES_A_PATTERN = re.compile(r"(^|_)(re|regex|regexp|pattern)$", re.IGNORECASE)
# Their arguments are names for tools and people, and decide nothing.
_DECLARATIONS = {"TypeVar", "ParamSpec", "NewType", "getLogger", "get_logger", "Literal", "Annotated", "ContextVar"}
_DESCRIPTIONS = {"help", "help_text", "description", "doc", "verbose_name", "title", "label"}


def instrument(tree: ast.Module, chart: Chart) -> None:
    for statement in tree.body:
        _statement(statement, chart, (), is_counted=True)


def _statement(node: Any, chart: Chart, owners: tuple[str, ...], *, is_counted: bool) -> None:
    if isinstance(node, (ast.Assign, ast.AnnAssign, ast.AugAssign)) and node.value:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        names = tuple(name for target in targets for name in re.findall(r"\w+", ast.unparse(target)))
        is_counted = is_counted and not any(name.startswith("__") for name in names)
        rewriter = _Expression(chart, (*owners, *names), is_counted)
        node.value = rewriter.rewrite(node.value, is_pattern=bool(names and _NAMES_A_PATTERN.search(names[-1])))
    elif isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant):
        node.value = _Expression(chart, (*owners, *re.findall(r"\w+", ast.unparse(node))), False).rewrite(node.value)
    elif hasattr(node, "decorator_list"):
        _definition(node, chart, (*owners, node.name), is_counted)
    elif isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
        return
    else:
        # Which branch runs may depend on the platform, so none of them counts.
        for child in ast.iter_child_nodes(node):
            if isinstance(child, (ast.stmt, ast.ExceptHandler)):
                _statement(child, chart, owners, is_counted=False)


def _definition(node: Any, chart: Chart, owners: tuple[str, ...], is_counted: bool) -> None:
    if any(ast.unparse(decorator).endswith("overload") for decorator in node.decorator_list):
        return
    node.decorator_list = [_Expression(chart, owners, False).rewrite(each) for each in node.decorator_list]
    if isinstance(node, ast.ClassDef):
        for statement in node.body:
            _statement(statement, chart, owners, is_counted=is_counted)
        return
    for defaults in (node.args.defaults, node.args.kw_defaults):
        defaults[:] = [each and _Expression(chart, owners, is_counted).rewrite(each) for each in defaults]


class _Expression:
    """The mutants of one whole expression."""

    def __init__(self, chart: Chart, names: tuple[str, ...], is_counted: bool) -> None:
        self._chart = chart
        self._names = names
        self._is_counted = is_counted
        self._found: list[tuple[ast.IfExp, Swap, bool]] = []

    def rewrite(self, node: ast.expr, *, is_pattern: bool = False) -> ast.expr:
        is_pattern = is_pattern and isinstance(node, ast.Constant) and isinstance(node.value, (str, bytes))
        patterns = regexes.variants(getattr(node, "value", "")) if is_pattern else []
        rewritten: ast.expr = self._visit(node, self._is_counted, patterns)
        eligible = [choice for choice, _, is_counted in self._found if is_counted]
        counted = {eligible[index] for index in mutants.counted_among(len(eligible))}
        for choice, swap, _ in self._found:
            mutant = Mutant(None, swap.original.lineno, is_counted=choice in counted, names=self._names)
            choice.test = self._chart.switch(mutant, swap)
        return rewritten

    def _visit(self, node: Any, is_counted: bool, more: list[ast.expr]) -> Any:
        callee = getattr(node, "func", node.value if isinstance(node, ast.Subscript) else None)
        if getattr(callee, "attr", getattr(callee, "id", None)) in _DECLARATIONS or mutants.is_formatted(node):
            return node
        is_counted = is_counted and getattr(node, "arg", None) not in _DESCRIPTIONS
        mutated = [*mutants.of_expression(node), *more] if isinstance(node, ast.expr) and mutants.is_small(node) else []
        is_read = not isinstance(getattr(node, "ctx", None), ast.Store)
        is_table = isinstance(node, (ast.List, ast.Tuple, ast.Set)) and len(node.elts) > 1 and mutants.is_small(node)
        shorter = [mutants.changed(node, elts=mutants.clone(node.elts[:-1]))] if is_table and is_read else []
        pattern = regexes.pattern_of(node)
        patterns = regexes.variants(pattern.value, verbose=regexes.is_verbose(node)) if pattern else []

        def visit(child: object) -> object:
            is_node = isinstance(child, (ast.expr, ast.keyword, ast.comprehension))
            return self._visit(child, is_counted, patterns if child is pattern else []) if is_node else child

        for name, value in ast.iter_fields(node):
            setattr(node, name, list(map(visit, value)) if isinstance(value, list) else visit(value))
        rewritten = node
        for version in mutated + shorter:
            rewritten = ast.copy_location(ast.IfExp(ast.Constant(False), version, rewritten), node)
            self._found.append((rewritten, Swap(node, version), is_counted and version not in shorter))
        return rewritten
