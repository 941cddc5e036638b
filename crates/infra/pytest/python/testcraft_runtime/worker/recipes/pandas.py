"""pandas: small series and frames, the frames with the columns that the module asks for."""

from __future__ import annotations

import re
from typing import Any, cast

from testcraft_runtime.protocol import Param, Type, Value
from testcraft_runtime.worker import shapes, templates
from testcraft_runtime.worker.annotations import options_of, union
from testcraft_runtime.worker.builder import Operation
from testcraft_runtime.worker.checks import ObservedValue
from testcraft_runtime.worker.literals import make
from testcraft_runtime.worker.recipes import Recipe, library
from testcraft_runtime.worker.recipes.numpy import COLUMNS, NUMBERS, add_array_checks
from testcraft_runtime.worker.usage import Usage

_COLUMNS = re.compile(
    r"""(?:[\w)\]]\[|(?:groupby|sort_values|set_index)\((?:by=)?|subset=|on=|= (?=\{))"""
    r"""([\[{]?(?:['"][\w ]+['"](?:, )?)+)(?=[\]}),])"""
)
_TEXTUAL = re.compile(r"(.*_)?(name|category|group|label|city|country|region|status|type|kind|sku|key|text|email)")
_TEMPORAL = re.compile(r"(.*_)?(date|timestamp|at)")
_DAYS = [
    ("2024-01-15", "2024-01-15", "2024-02-03", "2023-12-31"),
    ("2024-01-20", "2024-01-16", "2024-02-03", "2024-03-01"),
]
_DATES = templates.call_of("pandas", "date_range", templates.text("2023-12-30"), periods=templates.value({"int": 4}))
_MAX_COLUMNS = 6
_FOUR_ROWS: Type = {"one_of": COLUMNS}


class Pandas(Recipe):
    """Builds series and frames, and checks their values and labels."""

    def type_of(self, kind: type) -> Type | None:
        return self.builder.instance(kind) if kind in _classes() else None

    def guess(self, name: str, usage: Usage, owner: type | None) -> Type | None:
        if not self.builder.related.mentions(r"\bpandas\b"):
            return None
        series, frame = _classes()
        if re.fullmatch(r"(.*_)?(df|frame|dataframe)", name):
            return self.type_of(frame)
        telling = {each for each in usage.attributes if not any(hasattr(plain, each) for plain in (dict, list, str))}
        fitting = [kind for kind in (series, frame) if all(hasattr(kind, each) for each in usage.attributes)]
        is_passed_on = usage.libraries & {"pandas", "numpy"} and name.endswith("s")
        return {"union": list(map(self.builder.instance, fitting))} if fitting and (telling or is_passed_on) else None

    def add_builders(self, kind: type) -> bool:
        series, frame = _classes()
        maker, returns = templates.symbol("pandas", kind.__name__), self.builder.instance(kind)
        if kind is series:
            plain = templates.call(maker, templates.argument(0))
            dated = templates.call(maker, templates.argument(0), index=_DATES)
            self.builder.add("Series", {"template": plain}, [templates.param("values", NUMBERS)], returns=returns)
            self.builder.add("Series", {"template": dated}, [templates.param("values", _FOUR_ROWS)], returns=returns)
        elif kind is frame:
            self._add_frame({"first": _FOUR_ROWS, "second": _FOUR_ROWS}, returns)
            self.builder.add("DataFrame", {"template": templates.call(maker)}, returns=returns)
        return kind in (series, frame)

    def revise(self, operation: Operation) -> bool:
        """A function that names columns is given frames that have them."""
        frame, source = _classes()[1], self.builder.source_of(operation.function)
        if source is None or frame not in self.builder.types.classes:
            return True
        general = self.builder.instance(frame)
        params = [param for param in operation.described["params"] if general in options_of(param["type"])]
        code = "".join(function.source for function in self.builder.related.reachable_from(source)) if params else ""
        if columns := _columns_read_in(code):
            with_columns = self.builder.instance(type("DataFrame", (), {"stands_for": frame}))
            self._add_frame({column: _column_type(column, code) for column in columns}, with_columns)
            for param in params:
                param["type"] = union([with_columns, param["type"]])
        return True

    def _add_frame(self, columns: dict[str, Type], returns: Type) -> None:
        params: list[Param] = []
        table = templates.table(params, [templates.param(column, kind) for column, kind in columns.items()])
        frame = templates.call_of("pandas", "DataFrame", table)
        self.builder.add("DataFrame", {"template": frame}, params, returns=returns)

    def add_checks(self, observed: ObservedValue) -> bool:
        if not isinstance(observed.value, _classes()):
            return False
        if observed.value.ndim == 1 or all(kind.kind == "f" for kind in observed.value.dtypes):
            add_array_checks(observed)
        elif any(kind.kind == "f" for kind in observed.value.dtypes) and observed.value.columns.is_unique:
            for name in list(observed.value.columns)[:_MAX_COLUMNS]:
                if (column := observed.item(name)).exists:
                    add_array_checks(column)
        else:
            observed.method("to_dict", "list").visit()
        observed.expect_class()
        for axis in ("index", "columns")[: observed.value.ndim]:
            observed.attribute(axis).method("tolist").visit()
        return True


def _classes() -> tuple[Any, Any]:
    return library("pandas").Series, library("pandas").DataFrame


def _columns_read_in(code: str) -> list[str]:
    named = [name for listed in _COLUMNS.findall(code) for name in re.findall(r"""['"]([\w ]+)['"]""", listed)]
    first_uses = {name: re.search(rf"""['"]{name}['"](\] = )?""", code) for name in named}
    return [name for name, use in first_uses.items() if use and not use.group(1)][:_MAX_COLUMNS]


def _column_type(column: str, code: str) -> Type:
    """Samples of four rows, which hold what the code compares the column with."""
    words = re.findall(rf"""['"]{column}['"]\] [!=]= ['"]([\w ]+)['"]""", code)
    is_used_as_text = re.search(rf"""['"]{column}['"]\]\.str\b|groupby\(['"]{column}['"]""", code)
    if words or _TEXTUAL.fullmatch(column) or is_used_as_text:
        first, second, third = [*words, "apple", "banana", "cherry"][:3]
        return {"one_of": [_listed("str", first, second, first, third), _listed("str", first, first, first, second)]}
    if _TEMPORAL.fullmatch(column) or re.search(rf"""['"]{column}['"]\]\.dt\b""", code):
        return {"one_of": [make("pandas", "to_datetime", _listed("str", *days)) for days in _DAYS]}
    limits = [int(limit) for limit in dict.fromkeys(re.findall(r"[<>]=? (\d{1,9})\b(?!\.)", code))][:3]
    edges = [_listed("int", limit, limit + 1, limit - 1, 2 * limit + 5) for limit in limits]
    counts = [_listed("int", 3, 2, 10, 0), _listed("int", 0, 0, 1, 4), *edges]
    return {"one_of": [*counts, *COLUMNS] if shapes.by_name(column) == "int" else [*COLUMNS, *counts]}


def _listed(kind: str, *values: object) -> Value:
    return {"list": [cast(Value, {kind: value}) for value in values]}
