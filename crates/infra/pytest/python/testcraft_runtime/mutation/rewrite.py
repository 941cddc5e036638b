"""Adds probes and switchable mutants to the function bodies of a syntax tree.

A mutant is compiled in as `mutated if _tc_mutant == n else original`. Only one is ever on, so the mutated
arm is a plain copy with no probes, and the tree does not grow exponentially.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Container
from typing import Any

from testcraft_runtime.mutation import class_guards, import_time, labels, operators, probes, regexes, results
from testcraft_runtime.mutation.inventory import Function, Inventory, Located, Mutant
from testcraft_runtime.protocol import GoalKind
from testcraft_runtime.syntax import (
    FUNCTIONS,
    FunctionNode,
    callee_name,
    first_line,
    is_constant_statement,
    nodes_in,
    own_nodes,
)

# Each compiles the function anew, which loses or rejects the probes. The function means the same without these.
_RECOMPILING = {"typechecked", "jit", "njit"}
# With these it means something else, and is left as it is.
_TRANSLATING = {"vectorize", "guvectorize", "script", "kernel", "overload"}
_GUARDS = re.compile(
    r"\w*(login|auth|permission|admin|staff|member|role|token|jwt)s?_required|user_passes_test|(requires?|needs?)_(auth|login|admin|perm|role)\w*"
)
_SPIED = {
    "startswith", "endswith", "split", "rsplit", "partition", "rpartition", "find", "rfind", "index", "count",
    "replace", "get", "match", "fullmatch", "search", "finditer", "findall", "sub", "compare_digest",
}  # fmt: skip
_KEEPING_ORDER = {"list", "tuple", "iter", "enumerate", "zip", "map", "filter", "join", "extend", "min", "max"}
_LISTING = {"listdir", "glob", "iglob", "rglob", "iterdir", "walk"}
# Which neighbour of the boundary gives the other answer.
_OTHER_SIDE = {ast.Lt: -1, ast.GtE: -1, ast.LtE: 1, ast.Gt: 1}


def instrument(tree: ast.Module, *, is_for_search: bool) -> tuple[ast.Module, Inventory]:
    """The engine's search gets only the mutants that it aims at."""
    _skip_recompiling(tree)
    rewriter = _Rewriter(is_for_search)
    rewriter.find_functions(tree)
    if not is_for_search:
        import_time.instrument(tree, rewriter.inventory)
    rewriter.switch_guards()  # last, or their numbers would be mutated as the module's own constants
    rewriter.inventory.finish()
    return ast.fix_missing_locations(tree), rewriter.inventory


def _skip_recompiling(tree: ast.Module) -> None:
    definitions: list[Any] = [node for node in ast.walk(tree) if hasattr(node, "decorator_list")]
    # What stays compiled can call only what is compiled too.
    skipped = {"typechecked"} if any(_decorators_of(node) & _TRANSLATING for node in definitions) else _RECOMPILING
    for node in definitions:
        node.decorator_list = [
            ast.copy_location(ast.Name("_tc_as_it_is", ast.Load()), each) if _name_of(each) in skipped else each
            for each in node.decorator_list
        ]


def _decorators_of(node: FunctionNode) -> set[str]:
    return set(map(_name_of, node.decorator_list))


def _name_of(decorator: ast.expr) -> str:
    return labels.noun(getattr(decorator, "func", decorator)) or ""


def _call(helper: str, *args: object) -> ast.Call:
    arguments = [arg if isinstance(arg, ast.expr) else ast.Constant(arg) for arg in args]  # type: ignore[arg-type]
    return ast.Call(ast.Name(f"_tc_{helper}", ast.Load()), arguments, [])


class _Rewriter:
    def __init__(self, is_for_search: bool) -> None:
        self.inventory = Inventory()
        self._is_for_search = is_for_search
        self._function = -1
        self._goal = -1
        self._labels: Any = None  # of the function that is being rewritten
        self._is_counting = True
        self._guards: list[tuple[FunctionNode, int, int, ast.Constant]] = []
        self._class_guards: list[tuple[ast.ClassDef, ast.expr, list[ast.Constant]]] = []
        self._patterns: dict[ast.expr, list[ast.expr]] = {}
        self._elifs: set[ast.stmt] = set()
        self._steered: list[int] = []  # the goals that the current statement decides between

    def find_functions(self, node: ast.AST) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, FUNCTIONS):
                self._rewrite_function(child)
            elif not isinstance(child, ast.expr):
                self.find_functions(child)
            if isinstance(child, ast.ClassDef) and (guards := class_guards.found_in(child)):
                self._add_class_guard_mutants(child, guards[0])

    def _rewrite_function(self, node: FunctionNode) -> None:
        start = 0 if ast.get_docstring(node, clean=False) is None else 1
        body = node.body[start:]
        if _decorators_of(node) & (_RECOMPILING | _TRANSLATING) or all(map(is_constant_statement, body)):
            return
        outer = self._function, self._goal, self._steered, self._labels
        self._function, self._labels = len(self.inventory.functions), labels.Labels(node)
        entry = self._new_goal("block", body[0].lineno)
        self.inventory.functions.append(Function(node.name, first_line(node), entry))
        self._add_guard_mutants(node)
        yields = not node.decorator_list and any(
            isinstance(each, (ast.Yield, ast.YieldFrom)) for each in own_nodes(node)
        )
        node.body = node.body[:start] + self._block(body, entry, "turn")
        if not self._is_for_search:
            more = [self._yielding_more(body[0])] if yields else []
            node.body[start:start] = [self._doing_nothing(body[0]), *more]
        self._function, self._goal, self._steered, self._labels = outer

    def _add_guard_mutants(self, node: FunctionNode) -> None:
        """Each drops a decorator that turns strangers away, which only a test of a stranger notices."""
        for place, decorator in enumerate(node.decorator_list):
            if _GUARDS.fullmatch(_name_of(decorator)):
                goal = self._new_goal("condition", decorator.lineno)
                number = self.inventory.add(Mutant(goal, decorator, ast.Pass(), decides_outcome=True))
                self._guards.append((node, place, goal, number))

    def _add_class_guard_mutants(self, node: ast.ClassDef, guard: ast.expr) -> None:
        """The class counts as a function, which a request enters when the guard is asked."""
        outer = self._function, self._goal, self._steered
        self._function, self._goal, self._steered = len(self.inventory.functions), -1, []
        asked = self._goal = self._new_goal("block", node.lineno)
        passed = self._new_goal("block", guard.lineno)
        self.inventory.functions.append(Function(node.name, first_line(node), asked))
        changes = [(asked, "admits everybody"), (passed, "admits nobody")]
        changes += [(asked, "admits every user")] * class_guards.demands_more_than_a_user(guard)
        mutants = [Mutant(goal, guard, ast.Name(text), decides_outcome=True) for goal, text in changes]
        numbers = [ast.Constant(asked), ast.Constant(passed), *map(self.inventory.add, mutants)]
        self._class_guards.append((node, guard, numbers))
        self._function, self._goal, self._steered = outer

    def switch_guards(self) -> None:
        for each in self._class_guards:
            class_guards.switch(*each)
        for node, place, goal, number in self._guards:
            decorators = node.decorator_list
            decorators[place] = ast.copy_location(_call("guard", goal, number, decorators[place]), decorators[place])

    def _doing_nothing(self, first: ast.stmt) -> ast.stmt:
        """A mutant that returns at once. Only it removes an expected error that comes from `int(text)` or the like."""
        goal = self._new_goal("block", first.lineno)
        number = self.inventory.add(Mutant(goal, first, ast.Return(), is_counted=False, drops_result=True))
        return ast.copy_location(ast.If(_call("is_on_outermost", goal, number), [ast.Return()], []), first)

    def _yielding_more(self, first: ast.stmt) -> ast.stmt:
        """A mutant that yields an item of its own. Only it shows that a test checks for there being none."""
        goal, extra = self._new_goal("block", first.lineno), ast.Expr(ast.Yield(ast.Constant("~")))
        number = self.inventory.add(
            Mutant(goal, first, extra, decides_outcome=True, is_counted=False, varies_result=True, adds_item=True)
        )
        return ast.copy_location(ast.If(_call("is_on_outermost", goal, number), [extra], []), first)

    def _new_goal(self, kind: GoalKind, line: int, label: str | None = None, fork: int | None = None) -> int:
        parent = self._goal if self._goal >= 0 else None
        self.inventory.goals.append(
            {"kind": kind, "function": self._function, "parent": parent, "line": line, "fork": fork, "label": label}
        )
        if kind != "block" or fork is not None:
            self._steered.append(len(self.inventory.goals) - 1)
        return len(self.inventory.goals) - 1

    def _new_site(self) -> int:
        self.inventory.sites.append({"function": self._function, "goals": self._steered})
        return len(self.inventory.sites) - 1

    def _switch(self, original: Located, mutated: ast.AST, *, is_counted: bool = True) -> ast.expr:
        mutant = Mutant(self._goal, original, mutated, isinstance(original, (ast.Return, ast.Raise)), is_counted)
        mutant.drops_result, mutant.raises = operators.drops_result(mutated), isinstance(original, ast.ExceptHandler)
        return self.inventory.switch(mutant)

    def _block(self, body: list[ast.stmt], goal: int, probe: str = "hit") -> list[ast.stmt]:
        outer, self._goal = self._goal, goal
        rewritten: list[ast.stmt] = [ast.Expr(_call(probe, goal))]
        after_branching = may_have_raised = False
        for statement in body:
            if after_branching:
                self._goal = self._new_goal("block", statement.lineno)
                rewritten.append(ast.Expr(_call("hit", self._goal)))
                may_have_raised = False
            after_branching = hasattr(statement, "body") or hasattr(statement, "cases")
            may_have_raised = may_have_raised or bool(nodes_in(statement, ast.Call))
            if isinstance(statement, ast.Return) and statement.value and may_have_raised:
                rewritten.append(self._completing(statement))
            else:
                rewritten.append(self._statement(statement))
        self._goal = outer
        return rewritten

    def _completing(self, node: ast.Return) -> ast.stmt:
        """A call before the `return` may raise, so returning is a goal of its own."""
        rewritten = self._statement(node)
        node.value = _call("after", self._new_goal("block", node.lineno), node.value)
        return rewritten

    def _statement(self, node: Any) -> ast.stmt:
        self._steered = []
        if isinstance(node, FUNCTIONS):
            self._rewrite_function(node)
        elif isinstance(node, ast.ClassDef):
            self.find_functions(node)
        elif isinstance(node, (ast.If, ast.While)):
            self._conditional(node)
        elif isinstance(node, (ast.For, ast.AsyncFor)):
            self._loop(node)
        elif hasattr(node, "handlers"):
            self._attempt(node)
        elif isinstance(node, (ast.With, ast.AsyncWith)):
            for item in node.items:
                item.context_expr = self._expression(item.context_expr)
            node.body = self._block(node.body, self._new_goal("block", node.body[0].lineno))
        elif hasattr(node, "cases"):
            self._match(node)
        elif operators.is_logging(node):
            return self._log(node)
        elif not isinstance(node, ast.Assert):
            return self._simple(node)
        statement: ast.stmt = node
        return statement

    def _conditional(self, node: ast.If | ast.While) -> None:
        line, is_loop = node.lineno, isinstance(node, ast.While)
        if is_loop and isinstance(node.test, ast.Constant):
            node.body = self._block(node.body, self._new_goal("block", node.body[0].lineno), "turn")
            return
        label, other_label = self._labels.of_condition(node.test, True), self._labels.of_condition(node.test, False)
        # In a chain of `elif`, that one condition fails says nothing of what holds.
        has_elif = len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If)
        other_label = None if has_elif or node in self._elifs else other_label
        self._elifs.update(node.orelse if has_elif else ())
        taken = self._new_goal("block", node.body[0].lineno, None if is_loop else label, line)
        other_line = node.orelse[0].lineno if node.orelse else line
        passed = self._new_goal("block", other_line, None if is_loop else other_label, line)
        node.test = self._test(node.test, negatable=not is_loop)
        node.body = self._block(node.body, taken, "turn" if is_loop else "hit")
        node.orelse = self._block(node.orelse, passed)

    def _loop(self, node: ast.For | ast.AsyncFor) -> None:
        entered = self._new_goal("block", node.body[0].lineno, fork=node.lineno)
        exhausted = self._new_goal("block", node.lineno, fork=node.lineno)
        node.iter = _call("in_order", self._expression(node.iter))
        node.body = self._block(node.body, entered, "turn")
        node.orelse = self._block(node.orelse, exhausted)

    def _attempt(self, node: Any) -> None:
        node.body = self._block(node.body, self._goal)
        for handler in node.handlers:
            goal = self._new_goal("block", handler.body[0].lineno, labels.of_handler(handler.type))
            handler.body = self._block(handler.body, goal, "catch")
            if not self._is_for_search:
                outer, self._goal = self._goal, goal
                switch = self._switch(handler, ast.Raise(), is_counted=False)
                handler.body.insert(1, ast.copy_location(ast.If(switch, [ast.Raise()], []), handler))
                self._goal = outer
        for part in ("orelse", "finalbody"):
            body = getattr(node, part)
            if body:
                setattr(node, part, self._block(body, self._new_goal("block", body[0].lineno)))

    def _match(self, node: Any) -> None:
        for case in node.cases:
            label = self._labels.of_pattern(node.subject, case.pattern)
            goal = self._new_goal("block", case.body[0].lineno, label, case.pattern.lineno)
            if case.guard:
                case.guard = self._test(case.guard, negatable=True)
            case.body = self._block(case.body, goal)
        node.subject = self._expression(node.subject)

    def _log(self, node: ast.stmt) -> ast.stmt:
        """Dropping a log call is an uncounted mutant: no test needs to kill it, but a test may check the log."""
        if self._is_for_search:
            return node
        return ast.copy_location(ast.If(self._switch(node, ast.Pass(), is_counted=False), [ast.Pass()], [node]), node)

    def _simple(self, node: ast.stmt) -> ast.stmt:
        mutated = list(operators.of_statement(node))
        # The wording of an error is asserted, but not worth a test for each of its parts.
        self._is_counting = not isinstance(node, ast.Raise)
        if not is_constant_statement(node) and type(node).__name__ != "TypeAlias":
            self._children(node)
        self._is_counting = True
        if isinstance(node, ast.Return):
            self._vary_result(node)
        rewritten = node
        for version in mutated:
            switch = self._switch(node, version)
            rewritten = ast.copy_location(ast.If(switch, [version], [rewritten]), node)
        return rewritten

    def _vary_result(self, node: ast.Return | ast.Yield) -> None:
        if node.value and not self._is_for_search:
            goal, other = self._new_goal("block", node.lineno), ast.Name("another result")
            mutant = Mutant(goal, node, other, decides_outcome=True, is_counted=False, varies_result=True)
            numbers = [self.inventory.add(mutant) for _ in range(results.COUNT)]
            node.value = _call("result", goal, numbers[0], node.value)

    def _test(self, node: ast.expr, *, negatable: bool) -> ast.expr:
        """An expression of which only the truth matters."""
        mutated = list(operators.of_condition(node)) if negatable else []
        return self._with_mutants(self._expression(node, as_truth=True), mutated, node)

    def _with_mutants(
        self, rewritten: ast.expr, mutated: list[ast.expr], original: ast.expr, counted: Container[int] | None = None
    ) -> ast.expr:
        for index, version in enumerate(mutated):
            is_counted = self._is_counting and (counted is None or index in counted)
            if is_counted or not self._is_for_search:
                rewritten = ast.IfExp(self._switch(original, version, is_counted=is_counted), version, rewritten)
        return ast.copy_location(rewritten, original)

    def _expression(self, node: ast.expr, *, as_truth: bool = False) -> ast.expr:
        if operators.is_formatted(node):
            return self._formatted(node)
        mutated = list(operators.of_expression(node)) if operators.is_small(node) else []
        if node in self._patterns:
            mutated += self._patterns.pop(node)
            return self._with_mutants(node, mutated, node, operators.counted_among(len(mutated)))
        if pattern := regexes.pattern_of(node):
            self._patterns[pattern] = regexes.variants(pattern.value, verbose=regexes.is_verbose(node))
        rewritten: ast.expr = node
        if isinstance(node, ast.BoolOp):
            self._operands(node, as_truth)
        elif isinstance(node, ast.UnaryOp):
            node.operand = self._expression(node.operand, as_truth=isinstance(node.op, ast.Not))
        elif isinstance(node, ast.IfExp):
            self._choice(node)
        elif isinstance(node, ast.Compare):
            rewritten = self._comparison(node)
        elif isinstance(node, ast.Lambda):
            node.body = self._reached_by(node.body, self._new_goal("condition", node.lineno))
        elif hasattr(node, "generators"):
            self._comprehension(node)
        else:
            self._children(node)
            rewritten = self._observed(node)
        return self._with_mutants(rewritten, mutated, node)

    def _formatted(self, node: Any) -> ast.expr:
        """The fixed text of an f-string has no mutant that counts; what it formats has."""
        fields = [operators.clone(part) for part in node.values if not isinstance(part, ast.Constant)]
        has_text = len(fields) < len(node.values) and isinstance(node, ast.JoinedStr)
        for part in node.values:
            if not isinstance(part, ast.Constant):
                part.value = self._expression(part.value)
        return self._with_mutants(node, [ast.JoinedStr(fields)] if has_text else [], node, counted=())

    def _children(self, node: ast.AST) -> None:
        for name, value in ast.iter_fields(node):
            if name != "annotation":
                setattr(node, name, list(map(self._child, value)) if isinstance(value, list) else self._child(value))

    def _child(self, node: object) -> object:
        if isinstance(node, ast.expr):
            return self._expression(node)
        if isinstance(node, ast.keyword):
            self._children(node)
        return node

    def _observed(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Yield):
            self._vary_result(node)
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            if not isinstance(node.slice, (ast.Slice, ast.Tuple, ast.Starred)):
                return _call("item", self._new_site(), node.value, node.slice)
        elif isinstance(node, ast.Call):
            name = callee_name(node)
            if name in _KEEPING_ORDER:
                node.args = [a if isinstance(a, ast.Starred) else _call("in_order", a) for a in node.args]
            elif name in _LISTING:
                return _call("listed", node)
            elif name in _SPIED and isinstance(node.func, ast.Attribute):
                node.func = _call("spy", self._new_site(), node.func)
        return node

    def _reached_by(self, node: ast.expr, goal: int) -> ast.expr:
        outer, self._goal = self._goal, goal
        rewritten = ast.BoolOp(ast.Or(), [_call("hit", goal), self._expression(node)])
        self._goal = outer
        return rewritten

    def _truth_goals(self, node: ast.expr, line: int) -> tuple[int, int]:
        if_true = self._new_goal("condition", line, self._labels.of_condition(node, True))
        return if_true, self._new_goal("condition", line, self._labels.of_condition(node, False))

    def _operands(self, node: ast.BoolOp, as_truth: bool) -> None:
        outer = self._goal
        for index, value in enumerate(node.values):
            if as_truth:
                if_true, if_false = self._truth_goals(value, value.lineno)
                node.values[index] = _call("truth", if_true, if_false, self._expression(value, as_truth=True))
                self._goal = if_true if isinstance(node.op, ast.And) else if_false
            elif index == 0:
                label = self._labels.of_condition(value, isinstance(node.op, ast.And))
                node.values[0] = self._expression(value)
            else:
                goal = self._new_goal("condition", value.lineno, label if index == 1 else None)
                node.values[index] = self._reached_by(value, goal)
        self._goal = outer

    def _choice(self, node: ast.IfExp) -> None:
        if_true, if_false = self._truth_goals(node.test, node.lineno)
        node.test = self._test(node.test, negatable=True)
        node.body = self._reached_by(node.body, if_true)
        node.orelse = self._reached_by(node.orelse, if_false)

    def _comparison(self, node: ast.Compare) -> ast.expr:
        if any(isinstance(op, (ast.Is, ast.IsNot)) for op in node.ops):
            self._children(node)
            return node
        sides = [node.left, *node.comparators]
        sites = [self._comparison_site(left, op, right) for left, op, right in zip(sides, node.ops, sides[1:])]
        links: list[ast.expr] = []
        for index, site in enumerate(sites):
            left = self._expression(sides[0]) if index == 0 else _call("kept")
            helper = "compare" if index == len(sites) - 1 else "compare_and_keep"
            links.append(_call(helper, site, left, self._expression(sides[index + 1])))
        return links[0] if len(links) == 1 else ast.BoolOp(ast.And(), links)

    def _comparison_site(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> int:
        site, side = self._new_site(), _OTHER_SIDE.get(type(op), 0)
        at = beside = -1
        if side:
            at = self._new_goal("boundary", left.lineno, self._labels.of_boundary(left, right, 0))
            beside = self._new_goal("boundary", left.lineno, self._labels.of_boundary(left, right, side))
        is_membership = isinstance(op, (ast.In, ast.NotIn))
        probes.comparisons[site] = (probes.OPERATORS[type(op).__name__], is_membership, at, beside, side)
        return site

    def _comprehension(self, node: Any) -> None:
        outer = self._goal
        for generator in node.generators:
            generator.iter = _call("in_order", self._expression(generator.iter))
            self._goal = self._new_goal("condition", node.lineno)
            conditions: list[ast.expr] = [_call("turn", self._goal)]
            for condition in generator.ifs:
                if_true, if_false = self._truth_goals(condition, condition.lineno)
                conditions.append(_call("truth", if_true, if_false, self._test(condition, negatable=True)))
                self._goal = if_true
            generator.ifs = conditions
        for part in ("elt", "key", "value"):
            if hasattr(node, part):
                setattr(node, part, self._expression(getattr(node, part)))
        self._goal = outer
