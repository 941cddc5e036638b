"""pandas: small series and frames, the frames with the columns that the module asks for."""

from __future__ import annotations

import re

from testcraft_runtime.job import Json
from testcraft_runtime.worker import shapes, spelling
from testcraft_runtime.worker.checks import Spot
from testcraft_runtime.worker.recipes import Recipe, library
from testcraft_runtime.worker.recipes.numpy import COLUMNS, NUMBERS, look_at_values
from testcraft_runtime.worker.usage import Usage

_COLUMN = re.compile(r"""(?:\w\[|(?:groupby|sort_values|set_index)\((?:by=)?)['"]([\w ]+)['"](?!\] = )""")
_TEXTUAL = re.compile(r"(.*_)?(name|category|group|label|city|country|region|status|type|kind|sku|key|text|email)")
_WORDS = {"list": [{"str": word} for word in ("apple", "banana", "apple", "cherry")]}
_COUNTS = {"list": [{"int": number} for number in (3, 2, 10, 0)]}
_DATES = spelling.call(spelling.symbol("pandas", "date_range"), spelling.text("2023-12-30"), periods=spelling.value({"int": 4}))
_MOST_FRAMES = 6
_MOST_COLUMNS = 6


class Pandas(Recipe):
    def type_of(self, kind: type) -> Json:
        return self.kit.instance(kind) if kind in _classes() else None

    def guess(self, name: str, usage: Usage, owner: type | None) -> Json:
        if not self.kit.near.mentions(r"\bpandas\b"):
            return None
        series, frame = _classes()
        if re.fullmatch(r"(.*_)?(df|frame|dataframe)", name):
            return self.type_of(frame)
        telling = {each for each in usage.attributes if not any(hasattr(plain, each) for plain in (dict, list, str))}
        fitting = [kind for kind in (series, frame) if all(hasattr(kind, each) for each in usage.attributes)]
        is_passed_on = usage.libraries & {"pandas", "numpy"} and name.endswith("s")
        return {"union": list(map(self.type_of, fitting))} if fitting and (telling or is_passed_on) else None

    def add_builders(self, kind: type) -> bool:
        series, frame = _classes()
        make, returns = spelling.symbol("pandas", kind.__name__), self.kit.instance(kind)
        if kind is series:
            plain, dated = spelling.call(make, spelling.argument(0)), spelling.call(make, spelling.argument(0), index=_DATES)
            self.kit.add("Series", {"template": plain}, [spelling.param("values", NUMBERS)], returns=returns)
            self.kit.add("Series", {"template": dated}, [spelling.param("values", {"one_of": COLUMNS})], returns=returns)
        for columns in self._column_sets() if kind is frame else ():
            table = {"dict": [[column, spelling.argument(index)] for index, column in enumerate(columns)]}
            params = [spelling.param(column, _column_type(column)) for column in columns]
            self.kit.add("DataFrame", {"template": spelling.call(make, table)}, params, returns=returns)
        return kind in (series, frame)

    def _column_sets(self) -> list[tuple[str, ...]]:
        named = [tuple(dict.fromkeys(_COLUMN.findall(function.source)))[:_MOST_COLUMNS] for function in self.kit.near.own]
        return list(dict.fromkeys([*filter(None, named), ("first", "second")]))[-_MOST_FRAMES:]

    def look_at(self, spot: Spot) -> bool:
        if not isinstance(spot.value, _classes()):
            return False
        if spot.value.ndim == 1 or all(kind.kind == "f" for kind in spot.value.dtypes):
            look_at_values(spot)
        else:
            spot.method("to_dict", "list").visit()
        spot.expect_class()
        for axis in ("index", "columns")[: spot.value.ndim]:
            spot.attribute(axis).method("tolist").visit()
        return True


def _classes() -> tuple[type, type]:
    return library("pandas").Series, library("pandas").DataFrame


def _column_type(column: str) -> Json:
    if _TEXTUAL.fullmatch(column):
        return {"one_of": [_WORDS]}
    samples = [_COUNTS, *COLUMNS] if shapes.by_name(column) == "int" else COLUMNS
    return {"union": [{"one_of": samples}, {"list": "float"}]}
