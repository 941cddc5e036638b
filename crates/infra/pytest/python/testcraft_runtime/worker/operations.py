"""Lists what a test can do with a module: call its functions, build its classes, use their members."""

from __future__ import annotations

import ast
import dataclasses
import enum
import functools
import importlib
import inspect
import keyword
import operator
import re
import traceback
from collections.abc import Callable
from inspect import Signature
from typing import Any

from testcraft_runtime.project import file_of
from testcraft_runtime.protocol import Form, Manner, Param, Symbol, Type, data_of
from testcraft_runtime.state import is_watched
from testcraft_runtime.syntax import FunctionNode, nodes_in, own_nodes, parse_file
from testcraft_runtime.worker import (
    attributes,
    collaborators,
    entry_points,
    fallbacks,
    folders,
    literals,
    outbound,
    overriding,
    tasks,
    templates,
)
from testcraft_runtime.worker.annotations import (
    AsyncCallback,
    annotations_of,
    family_of,
    options_of,
    typing_dict_fields,
    union,
)
from testcraft_runtime.worker.application import row_methods, settings
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.parameters import Parameters
from testcraft_runtime.worker.recipes import Recipe
from testcraft_runtime.worker.sources import function_node, plain_function

_BINARY = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**", "and": "&",
    "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>", "matmul": "@",
}  # fmt: skip
_COMPARING = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_BUILTINS = ("len", "str", "repr", "bool", "int", "float", "bytes", "abs", "round", "next", "reversed", "iter")
# How a person spells each special method.
_SPECIAL: dict[str, Form] = {
    **{f"__{name}__": {"binary": sign} for name, sign in {**_BINARY, **_COMPARING}.items()},
    **{f"__r{name}__": {"reflected": sign} for name, sign in _BINARY.items()},
    **{f"__i{name}__": {"in_place": sign} for name, sign in _BINARY.items()},
    **{f"__{name}__": {"builtin": name} for name in _BUILTINS},
    "__neg__": {"unary": "-"}, "__pos__": {"unary": "+"}, "__invert__": {"unary": "~"},
    "__contains__": {"reflected": "in"}, "__getitem__": "get_item", "__setitem__": "set_item",
    "__delitem__": "del_item", "__call__": "invoke", "__hash__": "hash", "__enter__": "enter",
    "__aenter__": {"template": templates.call_of("", "entered", templates.RECEIVER)},
    "__aiter__": {"template": templates.call_of("", "collected", templates.RECEIVER)},
    "__getattr__": {"template": templates.call_of("builtins", "getattr", templates.RECEIVER, templates.argument(0))},
    "__copy__": {"copy": "copy"},
    **{name: {"copy": "deepcopy"} for name in ("__deepcopy__", "__setstate__", "__getstate__", "__reduce__")},
}  # fmt: skip
_FOR_SETTING_UP = ("__setitem__", "__call__", "__enter__", "__lshift__", *(f"__i{name}__" for name in _BINARY))
# The mixin methods of `collections.abc` that call a class's own code in ways that a test otherwise would not.
_MIXED_IN = ("get", "pop", "clear", "append")
_OPENS = re.compile(
    r"(sqlite3\.connect|socket\.socket|((io|gzip|bz2|codecs|shelve|dbm|\w*path)\.)?open)\([^()]*(\([^()]*\)[^()]*)*\)$"
)
_MAX_PARAMS = 100
_MAX_CONSTANTS = 4


class Operations:
    """Adds the operations of a module, and of the classes that they need, to the catalog."""

    def __init__(self, builder: CatalogBuilder) -> None:
        self._builder = builder
        self._module = builder.module
        self._types = builder.types
        self._literals = builder.literals
        self._params = Parameters(builder)
        # Functions of other modules that are called for the target's sake, each after the class that it is called on.
        self._entry_points: set[tuple[type | None, object]] = set()

    def collect(self) -> None:
        outbound.import_libraries(self._builder)
        self._import_late_modules()
        self._ask_recipes(operator.methodcaller("add_tables"))
        self._builder.attempt_quickly(functools.partial(row_methods.adopt, self._builder))
        for name, value in list(vars(self._module).items()):
            if (task := tasks.direct_call(name, value)) and self._builder.is_in_target(task[1]):
                form: Form = {"function": literals.name(self._module.__name__, task[0])}
                self._add(name, form, plain_function(task[1]), _signature(task[1]), None)
                continue
            if getattr(value, "__module__", None) != self._module.__name__ or not self._is_offered(name, value):
                continue
            if isinstance(value, type):
                self._types.class_id(value)
            elif callable(value) and plain_function(value):
                self._add_function(literals.name(self._module.__name__, name), value)
            elif callable(value):
                self._add_callable_object(name, value)
        self._ask_recipes(operator.methodcaller("add_entry_points"))
        self._add_entry_points()
        if self._builder.is_application:
            settings.add_attributes(self._builder)
        outbound.add_patches(self._builder)
        tasks.add_recorder(self._builder)
        folders.add_preparations(self._builder)
        fallbacks.add_switches(self._builder)
        for kind in self._types.classes:  # which grows, since describing one class can bring up others
            try:
                self._add_class(kind)
            except Exception:  # a class whose attributes raise when they are looked at costs only itself
                traceback.print_exc()
        collaborators.add_callback(self._builder)

    def _add_callable_object(self, name: str, value: object) -> None:
        """As in `encode = Encoder()`."""
        call = plain_function(inspect.getattr_static(type(value), "__call__", None))
        if call and self._literals.is_own(call) and is_watched(value):
            self._entry_points.add((None, call))
            self._add(name, {"function": literals.name(self._module.__name__, name)}, call, _signature(value), None)

    def _add_entry_points(self) -> None:
        try:
            found = entry_points.find(self._builder)
        except Exception:  # a class of another module that raises when it is looked at leaves the direct calls
            traceback.print_exc()
            return
        self._entry_points.update([*((None, plain_function(each)) for each in found.functions), *found.methods])
        for function in found.functions:
            self._add_function(self._literals.symbol_of_known(function), function)
        for kind in found.classes:
            self._types.class_id(kind)

    def _import_late_modules(self) -> None:
        """The project's modules that the target imports inside a function, whose classes it may take."""
        package = self._module.__name__.partition(".")[0]
        functions = [] if self._builder.related.mentions("django|flask|fastapi") else self._builder.related.in_target
        for node in (node for function in functions for node in nodes_in(function.node, ast.ImportFrom)):
            name = "." * node.level + (node.module or "")
            if node.level or name.partition(".")[0] == package:
                self._builder.attempt(functools.partial(importlib.import_module, name, self._module.__package__))

    def _ask_recipes(self, hook: Callable[[Recipe], object]) -> None:
        for recipe in self._types.recipes:
            try:
                hook(recipe)
            except Exception:  # a use of the library that the recipe does not know leaves the plain calls
                traceback.print_exc()

    def _is_offered(self, name: str, value: object) -> bool:
        """Public names, and private ones that nothing in the module leads to."""
        if name == "_" and getattr(function_node(value), "decorator_list", None):
            return False  # a handler that is reached through its registry, as with `singledispatch`
        if not name.isidentifier() or getattr(value, "__name__", name) != name and value in self._named_values():
            return False
        is_used = name in _names_read_in(file_of(self._module))
        return not name.startswith("_") or not (is_used or name.startswith("__"))

    def _named_values(self) -> list[object]:
        values = vars(self._module).items()
        return [v for name, v in values if inspect.isroutine(v) or isinstance(v, type) if v.__name__ == name]

    def _add_function(self, symbol: Symbol, value: object, owner: type | None = None) -> None:
        self._add(symbol["path"], {"function": symbol}, plain_function(value), _signature(value), owner)

    def _add_class(self, kind: type) -> None:
        symbol = self._literals.symbol(kind)
        is_target = kind.__module__ == self._module.__name__
        if typing_dict_fields(kind) or "stands_for" in vars(kind):
            return
        is_abstract = self._types.is_abstract(kind)
        if self._literals.is_own(kind) and (is_abstract or not is_target):
            self._add_implementations(kind)
        if issubclass(kind, AsyncCallback):
            collaborators.add_async_callback(self._builder, kind)
        elif (kind.__module__, kind.__name__) == ("httpx", "Response"):
            outbound.add_response(self._builder, kind)
        elif not any(recipe.add_builders(kind) for recipe in self._types.recipes):
            if collaborators.deserves_fake(self._builder, kind):
                collaborators.add_fake(self._builder, kind)
            if symbol and not is_abstract and self._is_buildable(kind, is_target):
                self._add_constructor(kind, symbol)
                self._add_factories(kind)
                self._add_constants(kind)
                if not self._builder.is_application:
                    attributes.add_setters(self._builder, kind)
        has_subclass_here = any(each.__module__ == literals.HELPERS for each in family_of(kind)[1:])
        if (getattr(kind, "_is_protocol", False) and not is_target) or (is_abstract and has_subclass_here):
            return
        members: dict[str, tuple[type, object]] = {}
        for base in kind.__mro__:
            if self._literals.is_own(base) or base.__module__ == "collections.abc" and is_target:
                of_base = {n: (base, m) for n, m in vars(base).items() if self._literals.is_own(base) or n in _MIXED_IN}
                members = {**of_base, **members}
        if is_target and not self._builder.is_application:
            members = {**overriding.template_methods(kind, self._builder.is_in_target), **members}
        for name, (base, member) in members.items():
            if not (is_abstract and inspect.isfunction(member) and not is_target):
                self._add_member(kind, symbol, name, member, is_inherited=base is not kind)

    def _is_buildable(self, kind: type, is_target: bool) -> bool:
        if not self._literals.is_own(kind):
            is_record = dataclasses.is_dataclass(kind) or issubclass(kind, (Exception, tuple))
            return is_record and not self._builder.is_application
        return not issubclass(kind, enum.Enum) and (not is_target or self._is_offered(kind.__name__, kind))

    def _add_implementations(self, base: type) -> None:
        candidates = family_of(base)[1:]
        if getattr(base, "_is_protocol", False):
            modules = self._literals.project.modules()
            everything = [v for module in modules for v in vars(module).values() if isinstance(v, type)]
            candidates += [kind for kind in everything if implements(kind, base)]
        candidates = [kind for kind in candidates if self._literals.is_own(kind)]
        for kind in candidates[: 2 if any(recipe.is_abstract(base) for recipe in self._types.recipes) else 6]:
            self._types.class_id(kind)
        if base.__module__ == self._module.__name__ and all(map(inspect.isabstract, [base, *candidates])):
            collaborators.add_subclass(self._builder, base)

    def _add_factories(self, kind: type) -> None:
        """The functions beside a class of another module that say they make one."""
        home = inspect.getmodule(kind)
        for name, value in list(vars(home).items()) if home and home is not self._module else ():
            is_public = inspect.isfunction(value) and value.__module__ == kind.__module__ and not name.startswith("_")
            is_public = is_public and "._" not in f".{(self._literals.symbol(value) or {'module': '_'})['module']}"
            is_public = is_public and (None, plain_function(value)) not in self._entry_points
            if is_public and annotations_of(value).get("return") in (kind, kind.__name__):
                self._add_function(self._literals.symbol_of_known(value), value)

    def _add_constants(self, kind: type) -> None:
        """The project's ready-made objects of the class, such as a default theme."""
        made = [
            symbol for value, symbol in self._literals.constants.values() if type(value) is kind and is_watched(value)
        ]
        for symbol in [] if self._builder.is_application else made[:_MAX_CONSTANTS]:
            if symbol["path"].isupper():
                self._builder.add_maker(symbol["path"], {"template": templates.symbol(**symbol)}, kind)

    def _add_constructor(self, kind: type, symbol: Symbol) -> None:
        initialisers = [vars(base)[n] for base in kind.__mro__ for n in ("__init__", "__new__") if n in vars(base)]
        function = plain_function(initialisers[0])
        signature = _signature(kind)
        if function and (self._literals.is_own(function) or signature is None):
            signature = _without_first(_signature(function))
        elif signature is None:
            takes_one = issubclass(kind, (BaseException, dict, list, set, str, int))
            signature = inspect.signature((lambda value=None, /: None) if takes_one else lambda: None)
        self._add(symbol["path"], {"construct": symbol}, function, signature, kind)

    def _add_member(self, kind: type, symbol: Symbol | None, name: str, member: Any, *, is_inherited: bool) -> None:
        is_public = name.isidentifier() and not name.startswith("_") and not keyword.iskeyword(name)
        named = kind.__mro__[1] if kind.__module__ == literals.HELPERS else kind
        is_target, title = named.__module__ == self._module.__name__, f"{named.__qualname__}.{name}"
        if isinstance(member, (staticmethod, classmethod)):
            if is_public and symbol and plain_function(member) and not (is_inherited and not is_target):
                self._add_function({**symbol, "path": f"{symbol['path']}.{name}"}, getattr(kind, name), kind)
        elif isinstance(member, (property, functools.cached_property)):
            if is_public:
                self._add_property(kind, title, name, member)
        elif plain_function(member):
            form = {"method": name} if is_public else _SPECIAL.get(name)
            # A `repr` is for debugging, and worth a test only if it decides something.
            if name == "__repr__" and not _has_branches(function_node(member)):
                return
            if form and (is_public or is_target or name in _FOR_SETTING_UP) and function_node(member):
                self._add(title, form, plain_function(member), _without_first(_signature(member)), kind)

    def _add_property(self, kind: type, title: str, name: str, member: Any) -> None:
        getter = plain_function(getattr(member, "fget", None) or getattr(member, "func", None))
        self._add(title, {"getter": name}, getter, Signature(), kind)
        if setter := plain_function(getattr(member, "fset", None)):
            self._add(title, {"setter": name}, setter, _without_first(_signature(setter)), kind)

    def _add(self, title: str, form: Form, function: Any, signature: Signature | None, owner: type | None) -> None:
        if signature is None or len(signature.parameters) > _MAX_PARAMS:
            return
        receiver = None if "function" in form or "construct" in form else owner
        node = function_node(function)
        is_target = self._builder.is_in_target(function) or self._is_inherited_way_in(function, owner, form)
        if is_target and receiver and function and not self._builder.is_application:
            is_target = overriding.differs_from_base(function, receiver)
        is_target |= (owner, function) in self._entry_points
        nodes = own_nodes(node) if node else []
        manner: Manner = "entered" if form == "enter" or _is_context_manager(node) else "direct"
        manner = (
            "closed"
            if manner == "direct" and _opens_a_resource(node, owner if "construct" in form else None)
            else manner
        )
        index = self._builder.add(
            title,
            form,
            self._adjusted(form, self._params.describe(signature, function, owner, is_target), receiver),
            returns=self._returns(form, function, owner, signature),
            receiver=receiver,
            runs=function,
            is_target=is_target,
            is_void=node is not None and not any(map(_gives_a_value, nodes)),
            changes_state=node is None or any(map(_changes_state, nodes)),
            is_inert="construct" in form and node is not None and not any(isinstance(n, ast.Call) for n in nodes),
            manner="awaited" if inspect.iscoroutinefunction(function) else manner,
        )
        operation = self._builder.operations[index]
        operation.owner = owner
        if not all(recipe.revise(operation) for recipe in self._types.recipes):
            self._builder.operations.pop()

    def _is_inherited_way_in(self, function: Any, owner: type | None, form: Form) -> bool:
        """What a class of the target inherits is under test only if it leads to something that the target defines."""
        if owner is None or owner.__module__ != self._module.__name__:
            return False
        return function is None or "construct" in form or overriding.leads_into_module(function, owner)

    def _adjusted(self, form: Form, params: list[Param], receiver: type | None) -> list[Param]:
        """Special methods take what their syntax can pass, and operators most often their own kind."""
        if receiver is None or isinstance(form, dict) and ("method" in form or "setter" in form) or form == "invoke":
            return params
        kind = next(iter(form)) if isinstance(form, dict) else form
        same_class = self._types.of_class(receiver)
        if form == _SPECIAL["__getattr__"]:
            return [templates.positional("attribute", "str")]
        if kind == "hash":
            return [{**_BLANK_PARAM, "name": "other", "type": same_class}]
        count = {"binary": 1, "reflected": 1, "in_place": 1, "get_item": 1, "del_item": 1, "set_item": 2}.get(kind, 0)
        params = [{**param, "kind": "positional_only", "is_required": True} for param in params[:count]]
        params += [{**_BLANK_PARAM, "name": "value"}] * (count - len(params))
        if kind in ("binary", "in_place", "reflected") and form != {"reflected": "in"}:
            is_vague = not params[0]["is_declared"] or params[0]["type"] == "any"
            first, is_comparison = params[0], data_of(form).get("binary") in _COMPARING.values()
            if is_vague and is_comparison:
                # Whatever else has the same attributes is no more comparable for that.
                plain = [each for each in options_of(first["type"]) if each in ("int", "float", "str")]
                params[0] = {**first, "type": union([same_class, *plain]), "is_declared": True}
            else:
                params[0] = {**first, "type": union([same_class, first["type"]]) if is_vague else first["type"]}
                params[0]["is_guarded"] = True
        return params

    def _returns(self, form: Form, function: Any, owner: type | None, signature: Signature) -> Type:
        if "construct" in form and owner:
            return self._types.of_class(owner)
        hint = annotations_of(function).get("return", signature.return_annotation)
        node = function_node(function)
        if function is None or hint is Signature.empty:
            gives_itself = form == "enter" and node is not None and "return self\n" in ast.unparse(node) + "\n"
            made = owner if gives_itself else self._class_made_by(function)
            return self._types.of_class(made) if made else "any"
        returns = self._types.of_annotation(hint, function.__module__, owner)
        return data_of(returns).get("iterator", returns) if _is_context_manager(node) else returns

    def _class_made_by(self, function: Any) -> type | None:
        """The one class of the project's whose new objects a function of the target hands out, even a private one."""
        source = self._builder.source_of(function)
        if source is None:
            return None
        handing = ast.Yield if _is_context_manager(source.node) else ast.Return
        given = [node.value for node in own_nodes(source.node) if isinstance(node, handing)]
        made = [source.resolve(value.func) if isinstance(value, ast.Call) else None for value in given]
        kind = made[0] if made and all(each is made[0] for each in made) else None
        return kind if isinstance(kind, type) and self._literals.is_own(kind) else None


_BLANK_PARAM: Param = {**templates.positional("value", "any"), "is_declared": False}


def implements(kind: type, base: type) -> bool:
    if kind is base or vars(kind).get("stands_for") is base:
        return True
    if not getattr(base, "_is_protocol", False):
        return base in kind.__mro__
    members = vars(base).items()
    wanted = [name for name, member in members if function_node(member) and member.__module__ == base.__module__]
    offered = {name for ancestor in kind.__mro__[:-1] for name in vars(ancestor)}
    return bool(wanted) and not getattr(kind, "_is_protocol", False) and offered.issuperset(wanted)


@functools.cache
def _names_read_in(filename: str) -> set[str]:
    return {node.id for node in nodes_in(parse_file(filename), ast.Name) if isinstance(node.ctx, ast.Load)}


def _signature(value: Any) -> Signature | None:
    try:
        return inspect.signature(value)
    except NameError:  # Python 3.14, with an annotation that names what was never imported
        options: Any = {"annotation_format": __import__("annotationlib").Format.STRING}
        return inspect.signature(value, **options)
    except (TypeError, ValueError):
        return None


def _without_first(signature: Signature | None) -> Signature | None:
    if signature is None:
        return None
    params = list(signature.parameters.values())
    return signature.replace(parameters=params if params and params[0].kind == params[0].VAR_POSITIONAL else params[1:])


def _is_context_manager(node: FunctionNode | None) -> bool:
    return isinstance(node, ast.FunctionDef) and any("contextmanager" in ast.unparse(d) for d in node.decorator_list)


def _has_branches(node: FunctionNode | None) -> bool:
    return node is not None and any(isinstance(each, (ast.If, ast.For)) for each in ast.walk(node))


def _opens_a_resource(node: FunctionNode | None, constructed: type | None) -> bool:
    """Whether it hands out a connection, a socket or a file that it has opened, which the caller must close."""
    if node is None or (constructed and not inspect.isfunction(getattr(constructed, "close", None))):
        return False
    nodes = own_nodes(node)
    kept = [each for each in nodes if isinstance(each, (ast.Assign, ast.AnnAssign, ast.Return))]
    opening = [each for each in kept if each.value and _OPENS.match(ast.unparse(each.value))]
    holders = {ast.unparse(each).partition(" = ")[0].partition(":")[0] for each in opening}
    if constructed:
        return any(holder.startswith("self.") for holder in holders)
    returned = [each for each in kept if isinstance(each, ast.Return) and each.value]
    local = {holder for holder in holders if holder.isidentifier()}
    return bool(returned) and all(each in opening or ast.unparse(each.value or each) in local for each in returned)


def _gives_a_value(node: ast.AST) -> bool:
    is_return = isinstance(node, ast.Return) and node.value is not None
    return is_return or isinstance(node, (ast.Yield, ast.YieldFrom))


def _changes_state(node: ast.AST) -> bool:
    if isinstance(node, (ast.Attribute, ast.Subscript)):
        return not isinstance(node.ctx, ast.Load)
    is_delegated = isinstance(node, ast.Return) and ast.unparse(node).startswith("return self.")
    return is_delegated or isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
