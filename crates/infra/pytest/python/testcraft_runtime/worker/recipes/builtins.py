"""The standard library's values that have no literal. A real one is as easy to make as a fake."""

from __future__ import annotations

import re
import sys
from collections import abc
from typing import Any

from testcraft_runtime.protocol import Type
from testcraft_runtime.syntax import callee_name
from testcraft_runtime.worker import patterns, templates
from testcraft_runtime.worker.checks import ObservedValue
from testcraft_runtime.worker.recipes import Recipe

_MAX_PATTERNS = 6
_ASYNC_ITEMS = """
    async def {name}(items):
        for item in items:
            yield item
"""
_SMALL = templates.one_of(3, 2, 5, 1)

# By the module and the name of each class, the parameters of its constructor.
_VALUES: dict[tuple[str, str], dict[str, Type]] = {
    ("builtins", "bytearray"): {"data": "bytes"},
    ("builtins", "memoryview"): {"data": "bytes"},
    ("builtins", "complex"): {"real": "float", "imaginary": "float"},
    ("builtins", "range"): {"start": "int", "stop": _SMALL},
    ("builtins", "slice"): {"start": {"union": ["int", "none"]}, "stop": {"union": ["int", "none"]}},
    ("collections", "deque"): {"items": {"list": "any"}},
    ("collections", "Counter"): {"items": {"list": "str"}},
    ("fractions", "Fraction"): {"numerator": "int", "denominator": _SMALL},
    ("ipaddress", "IPv4Address"): {"address": templates.one_of("192.0.2.1", "10.0.0.1", "127.0.0.1")},
    ("ipaddress", "IPv6Address"): {"address": templates.one_of("2001:db8::1", "::1")},
    ("ipaddress", "IPv4Network"): {"address": templates.one_of("192.0.2.0/24", "10.0.0.0/8")},
    ("ipaddress", "IPv6Network"): {"address": templates.one_of("2001:db8::/32")},
    ("xml.etree.ElementTree", "Element"): {"tag": "str"},
    ("threading", "Event"): {},
    ("queue", "Queue"): {},
}
# By the class of its result, a function that makes one from a text.
_PARSED = {
    ("ast", "AST"): ("ast", "parse", "source"),
    ("ast", "Module"): ("ast", "parse", "source"),
    ("email.message", "Message"): ("email", "message_from_string", "text"),
    ("urllib.parse", "ParseResult"): ("urllib.parse", "urlparse", "url"),
    ("urllib.parse", "SplitResult"): ("urllib.parse", "urlsplit", "url"),
    ("xml.etree.ElementTree", "Element"): ("xml.etree.ElementTree", "fromstring", "xml"),
}


class Builtins(Recipe):
    """Builds those values, and checks an XML element by its text."""

    nouns = {"Element": "element", "Match": "match"}

    def type_of(self, kind: type) -> Type | None:
        key = kind.__module__, kind.__name__
        if kind in (abc.AsyncIterable, abc.AsyncIterator, abc.AsyncGenerator):
            return self.builder.instance(abc.AsyncIterator)
        if kind is re.Match or key in _VALUES or key in _PARSED:
            return self.builder.instance(kind)
        return None

    def add_builders(self, kind: type) -> bool:
        key = kind.__module__, kind.__name__
        if key in _VALUES:
            params = [templates.param(name, each) for name, each in _VALUES[key].items()]
            call = templates.call_of(*key, *map(templates.argument, range(len(params))))
            self.builder.add_maker(kind.__name__, {"template": call}, kind, params)
        if key in _PARSED:
            module, function, name = _PARSED[key]
            call = templates.call_of(module, function, templates.argument(0))
            self.builder.add_maker(function, {"template": call}, kind, [templates.param(name, "str")])
        if kind is re.Match:
            self._add_matches()
        if kind is abc.AsyncIterator:
            name = self.builder.helpers.define_name("async_items", _ASYNC_ITEMS)
            call = templates.call_of("", name, templates.argument(0))
            self.builder.add_maker(name, {"template": call}, kind, [templates.param("items", {"list": "any"})])
        return kind in (re.Match, abc.AsyncIterator) or key in _VALUES or key in _PARSED

    def _add_matches(self) -> None:
        """A match comes from one of the project's patterns that has the groups which the code asks for."""
        related = self.builder.related
        calls = [call for function in related.reached for call in function.calls if callee_name(call) == "group"]
        asked = {getattr(arg, "value", None) for call in calls for arg in call.args}
        owners: list[Any] = [*related.modules, *related.classes]
        found = [
            (owner, name, value)
            for owner in owners
            for name, value in vars(owner).items()
            if isinstance(value, re.Pattern) and isinstance(value.pattern, str) and not name.startswith("_")
        ]
        found.sort(key=lambda each: -len(asked & each[2].groupindex.keys()))
        for owner, name, pattern in found[:_MAX_PATTERNS]:
            holder = self.builder.literals.symbol(owner) if isinstance(owner, type) else None
            source = (holder["module"], f"{holder['path']}.{name}") if holder else (owner.__name__, name)
            if holder or not isinstance(owner, type):
                text = templates.param("text", "str")
                text["hints"] = self.builder.literals.write_each(filter(pattern.search, patterns.samples_of(pattern)))
                call = templates.method(templates.symbol(*source), "search", templates.argument(0))
                self.builder.add_maker("match", {"template": call}, re.Match, [text])
        call = templates.call_of("re", "match", templates.text("(.*)"), templates.argument(0))
        self.builder.add_maker("match", {"template": call}, re.Match, [templates.param("text", "str")])

    def add_checks(self, observed: ObservedValue) -> bool:
        tree = sys.modules.get("xml.etree.ElementTree")
        if tree is None or type(observed.value) is not tree.Element:
            return False
        observed.through(tree.tostring, "unicode").visit()
        return True
