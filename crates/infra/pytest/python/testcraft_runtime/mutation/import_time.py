"""Adds switchable mutants to what a module evaluates as it is imported: constants, tables, patterns and defaults."""

from __future__ import annotations

import ast
import re
from typing import Any

from testcraft_runtime.mutation import operators, regexes
from testcraft_runtime.mutation.inventory import Inventory, Mutant
from testcraft_runtime.syntax import name_of

_NAMES_A_PATTERN = re.compile(r"(^|_)(re|regex|regexp|pattern)$", re.IGNORECASE)
# Their arguments are names for tools and people, and decide nothing.
_DECLARATIONS = {"TypeVar", "ParamSpec", "NewType", "getLogger", "get_logger", "Literal", "Annotated", "ContextVar"}
_DESCRIPTIONS = {"help", "help_text", "description", "doc", "verbose_name", "title", "label"}


def instrument(tree: ast.Module, inventory: Inventory) -> None:
    for statement in tree.body:
        _statement(statement, inventory, (), is_counted=True)


def _statement(node: Any, inventory: Inventory, owners: tuple[str, ...], *, is_counted: bool) -> None:
    if isinstance(node, (ast.Assign, ast.AnnAssign, ast.AugAssign)) and node.value:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        names = tuple(name for target in targets for name in re.findall(r"\w+", ast.unparse(target)))
        is_counted = is_counted and not any(name.startswith("__") for name in names)
        rewriter = _Expression(inventory, (*owners, *names), is_counted)
        node.value = rewriter.rewrite(node.value, is_pattern=bool(names and _NAMES_A_PATTERN.search(names[-1])))
    elif isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant):
        names = tuple(re.findall(r"\w+", ast.unparse(node)))
        node.value = _Expression(inventory, (*owners, *names), False).rewrite(node.value)
    elif hasattr(node, "decorator_list"):
        _definition(node, inventory, (*owners, node.name), is_counted)
    elif isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
        return
    else:
        # Which branch runs may depend on the platform, so none of them counts.
        for child in ast.iter_child_nodes(node):
            if isinstance(child, (ast.stmt, ast.ExceptHandler)):
                _statement(child, inventory, owners, is_counted=False)


def _definition(node: Any, inventory: Inventory, owners: tuple[str, ...], is_counted: bool) -> None:
    if any(ast.unparse(decorator).endswith("overload") for decorator in node.decorator_list):
        return
    node.decorator_list = [_Expression(inventory, owners, False).rewrite(each) for each in node.decorator_list]
    if isinstance(node, ast.ClassDef):
        for statement in node.body:
            _statement(statement, inventory, owners, is_counted=is_counted)
        return
    for defaults in (node.args.defaults, node.args.kw_defaults):
        defaults[:] = [each and _Expression(inventory, owners, is_counted).rewrite(each) for each in defaults]


class _Expression:
    """The mutants of one whole expression."""

    def __init__(self, inventory: Inventory, names: tuple[str, ...], is_counted: bool) -> None:
        self._inventory = inventory
        self._names = names
        self._is_counted = is_counted
        self._found: list[tuple[ast.IfExp, Mutant]] = []

    def rewrite(self, node: ast.expr, *, is_pattern: bool = False) -> ast.expr:
        is_pattern = is_pattern and isinstance(node, ast.Constant) and isinstance(node.value, (str, bytes))
        patterns = regexes.variants(getattr(node, "value", "")) if is_pattern else []
        rewritten: ast.expr = self._visit(node, self._is_counted, patterns)
        eligible = [choice for choice, mutant in self._found if mutant.is_counted]
        counted = {eligible[index] for index in operators.counted_among(len(eligible))}
        for choice, mutant in self._found:
            mutant.is_counted = choice in counted
            choice.test = self._inventory.switch(mutant)
        return rewritten

    def _visit(self, node: Any, is_counted: bool, more: list[ast.expr]) -> Any:
        callee = getattr(node, "func", node.value if isinstance(node, ast.Subscript) else None)
        if name_of(callee) in _DECLARATIONS or operators.is_formatted(node):
            return node
        is_counted = is_counted and getattr(node, "arg", None) not in _DESCRIPTIONS
        mutated = [*operators.of_expression(node), *more] if operators.is_small(node) else []
        is_read = not isinstance(getattr(node, "ctx", None), ast.Store)
        is_table = isinstance(node, (ast.List, ast.Tuple, ast.Set)) and len(node.elts) > 1 and operators.is_small(node)
        shorter = [operators.changed(node, elts=operators.clone(node.elts[:-1]))] if is_table and is_read else []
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
            mutant = Mutant(None, node, version, is_counted=is_counted and version not in shorter, names=self._names)
            self._found.append((rewritten, mutant))
        return rewritten
