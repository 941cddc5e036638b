"""numpy: small arrays as arguments, and `assert_allclose` for results."""

from __future__ import annotations

import math
from typing import Any

from testcraft_runtime.protocol import Arguments, Type, Value
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.annotations import union
from testcraft_runtime.worker.checks import ObservedValue
from testcraft_runtime.worker.literals import make
from testcraft_runtime.worker.literals import name as symbol_named
from testcraft_runtime.worker.recipes import Recipe, library
from testcraft_runtime.worker.usage import Usage

_NAN: Value = {"name": symbol_named("numpy", "nan")}
_SCALARS: dict[str, Type] = {"floating": "float", "float64": "float", "int64": "int"}
_MAX_ELEMENTS = 16
_TOLERANCE = 1e-9  # on top of `assert_allclose`'s relative one, for results that are zero but for rounding
_PRECISIONS = {2: (3, 1e-2), 4: (6, 1e-5)}  # by the bytes of a float: the digits to write, and the relative tolerance
_ONLY_OF_ARRAYS = {"shape", "ndim", "dtype", "T", "astype", "reshape", "mean", "std", "sum", "size", "cumsum", "any"}


def listed(*numbers: float) -> Value:
    return {"list": [_NAN if math.isnan(number) else {"float": number} for number in numbers]}


# Of one length, so that they fit each other.
COLUMNS = [listed(0.1, -0.05, 0.2, 0.03), listed(0.02, -0.1, 0.05, -0.3), listed(1.5, 2.0, 4.0, 3.0)]
_ODD = [listed(), listed(0.1), listed(0.1, -0.2), listed(0.1, -0.05, 0.2), listed(0.1, math.nan, -0.2, 0.3)]
NUMBERS: Type = {"union": [{"one_of": COLUMNS}, {"one_of": _ODD}, {"list": "float"}]}
_TALL = [listed(0.1, 0.02), listed(-0.05, -0.1), listed(0.2, 0.05), listed(0.03, 0.3)]
_SQUARE = [listed(1.5, 2.0), listed(4.0, 3.0)]
_MATRICES: Type = {"one_of": [{"list": rows} for rows in (_TALL, _SQUARE, [listed(0.1, -0.2)])]}
_COUNTS: Type = {"one_of": [{"list": [{"int": count} for count in (3, 1, 2, 5)]}]}


class Numpy(Recipe):
    """Builds arrays, and compares them within a tolerance."""

    def type_of(self, kind: type) -> Type | None:
        if kind is library("numpy").ndarray:
            return self.builder.instance(kind)
        return _SCALARS.get(kind.__name__) if kind.__module__ == "numpy" else None

    def guess(self, name: str, usage: Usage, owner: type | None) -> Type | None:
        array = library("numpy").ndarray
        is_array = usage.attributes & _ONLY_OF_ARRAYS and all(hasattr(array, each) for each in usage.attributes)
        is_array = is_array or name == "out"  # as numpy's own functions call the array that they write to
        if not self.builder.related.mentions(r"\bnumpy\b") or not (is_array or usage.libraries & {"numpy", "scipy"}):
            return None
        is_sequence = (
            is_array or usage.attributes or name.endswith("s") or any("list" in guess for guess in usage.guesses)
        )
        return self.builder.instance(array) if is_sequence else union(["float", self.builder.instance(array)])

    def add_builders(self, kind: type) -> bool:
        if kind is library("numpy").ndarray:
            array = templates.call_of("numpy", "array", templates.argument(0))
            for values in (NUMBERS, _MATRICES, _COUNTS):
                self.builder.add_maker("array", {"template": array}, kind, [templates.param("values", values)])
        return kind is library("numpy").ndarray

    def add_checks(self, observed: ObservedValue) -> bool:
        numpy = library("numpy")
        if isinstance(observed.value, numpy.floating) and observed.value.dtype.itemsize < 8:
            add_array_checks(observed)
        elif isinstance(observed.value, numpy.generic):
            observed.method("item").visit()
        elif isinstance(observed.value, numpy.ndarray):
            add_array_checks(observed)
            observed.attribute("shape").visit()
        return isinstance(observed.value, (numpy.generic, numpy.ndarray))


def add_array_checks(observed: ObservedValue) -> None:
    """For an array, or anything that converts to one."""
    numpy = library("numpy")
    expected = numpy.array(observed.value)
    if expected.dtype.kind != "f":
        (observed if hasattr(observed.value, "tolist") else observed.method("to_numpy")).method("tolist").visit()
    elif expected.size > _MAX_ELEMENTS:
        observed.through(numpy.nansum).visit()
    elif expected.size:
        # Another processor or library version rounds the last digits of a narrow float differently.
        digits, relative = _PRECISIONS.get(expected.dtype.itemsize, (8, None))
        absolute = relative / 10 if relative else _TOLERANCE

        def is_close(seen: Any, _: object) -> bool:
            seen = numpy.asarray(seen, dtype=float)
            return seen.shape in (expected.shape, ()) and numpy.allclose(
                seen, expected, relative or 1e-6, absolute, True
            )

        tolerance: list[tuple[str, Value]] = [("rtol", {"float": relative})] if relative else []
        tolerance += [("atol", {"float": absolute})] if (abs(expected) < 1e-3).any() else []
        given: Arguments = {"args": [_written(expected.tolist(), digits)], "keywords": tolerance}
        observed.expect({"by_function": (symbol_named("numpy.testing", "assert_allclose"), given)}, is_close)


def _written(value: Any, digits: int) -> Value:
    if isinstance(value, list):
        return {"list": [_written(item, digits) for item in value]}
    if math.isinf(value):
        return make("builtins", "float", {"str": str(value)})
    return _NAN if math.isnan(value) else {"float": round(float(f"{value:.{digits}g}"), 12) + 0.0}
