"""How values and annotations are described to the engine, and which checks a value gets."""

import re

import pytest

from harness import show
from testcraft_runtime.worker import patterns
from testcraft_runtime.worker.annotations import Types, names_in
from testcraft_runtime.worker.checks import CheckCollector
from testcraft_runtime.worker.literals import Literals

SUBJECT = """
    import base64, dataclasses, enum, io, os, typing as t, uuid
    from datetime import *
    from decimal import Decimal
    from pathlib import Path

    API_KEY = "k-9f8e7d6c5b4a"
    Id = t.NewType("Id", int)

    class Tier(enum.Enum):
        GOLD = 1
        TIN = 2

    @dataclasses.dataclass
    class Point:
        x: int
        y: int = 0

    class Row(t.TypedDict, total=False):
        name: str

    class Cart:
        def __init__(self):
            self.items, self._private = ["pen"], 1

        @property
        def size(self):
            return len(self.items)

        @property
        def ticket(self):
            self.drawn = True
            return 7
"""


@pytest.fixture
def subject(load, monkeypatch):
    """The module's names, and its types."""
    monkeypatch.setenv("SERVICE_TOKEN", "hunter2-hunter2")
    project, module = load(SUBJECT)
    names_in.cache_clear()
    return vars(module), Types(Literals(project, module), module)


@pytest.mark.parametrize(
    "source",
    [
        "None", "True", "-3", "2.5", "'é'", "b'a'", "[1, ('a', None)]", "{'a': {1, 2}}", str(2**70), "float('inf')",
        "Decimal('1.50')", "date(2024, 1, 2)", "datetime(2024, 1, 2, 3, 4, tzinfo=timezone.utc)",
        "timedelta(days=-1, hours=-2)", "range(0, 6, 2)", "Path('a/b')", "Tier.GOLD", "Point(x=1)", "Cart",
    ],
)  # fmt: skip
def test_a_value_is_written_as_its_source(subject, source):
    names, types = subject
    assert show.value(types.literals.write(eval(source, names))) == source


@pytest.mark.parametrize(
    "source",
    [
        "float('nan')", "'a' * 400", "'\\ud800'", "Cart()", "lambda: 1", "repr(object())", "__file__",
        "'key ' + API_KEY", "API_KEY.encode().hex()", "base64.b64encode(b'me:' + API_KEY.encode())",
        "[os.environ['SERVICE_TOKEN']]", "'ghp_' + 'a' * 20",
    ],
)  # fmt: skip
def test_what_is_long_private_or_unnameable_is_not_written(subject, source):
    names, types = subject
    assert types.literals.try_write(eval(source, names)) is None


def test_the_folders_of_the_run_are_not_written(subject):
    literals = subject[1].literals
    assert literals.try_write(f"{literals.project.job.bytecode}/a.pyc") is None


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        ("int | None", "int | none"),
        ("t.Sequence[str]", "list[str]"),
        ("dict[str, list[Decimal]]", "dict[str, list[decimal]]"),
        ("tuple[int, ...]", "many[int]"),
        ("tuple[int, Path]", "tuple[int, path]"),
        ("t.Literal['a', 1]", "one_of('a', 1)"),
        ("t.Annotated[datetime, 'x']", "date_time"),
        ("t.Callable[[int], str]", "callable(1) -> str"),
        ("t.IO[bytes]", "byte_stream"),
        ("Id", "int"),
        ("Tier", "one_of(Tier.GOLD, Tier.TIN)"),
        ("Row", "{name?: str}"),
        ("list['Cart']", "list[Cart]"),
        ("type[Cart]", "one_of(Cart)"),
        ("list[Unknown]", "list[any]"),
        ("io.BufferedRWPair", "unbuildable"),
        ("not ( valid", "any"),
    ],
)
def test_annotations(subject, annotation, expected):
    types = subject[1]
    found = types.of_annotation(annotation, "subject", None)
    assert show.kind(found, [kind.__name__ for kind in types.classes]) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("3", ["it == 3"]),
        ("None", ["it is None"]),
        ("Tier.TIN", ["it is Tier.TIN"]),
        ("1 / 3", ["it approx 0.3333333333333333"]),
        ("float('nan')", ["isnan(it)"]),
        ("Cart()", ["isinstance(it, Cart)", "it.items == ['pen']", "it.size == 1"]),
        ("Point(1)", ["it == Point(x=1)", "isinstance(it, Point)", "it.x == 1", "it.y == 0"]),
        ("{'user': 'ada', 'key': API_KEY}", ["len(it) == 2", "it['user'] == 'ada'"]),
        ("'Bearer: ' + API_KEY", ["it starts_with 'Bearer: '"]),
        ("'a' * 400", [f"it == '{'a' * 400}'", f"it starts_with '{'a' * 40}'", f"it ends_with '{'a' * 40}'"]),
        ("'a' * 900", [f"it starts_with '{'a' * 40}'", f"it ends_with '{'a' * 40}'"]),
        ("str({'a', 'b'})", []),
        ("io.StringIO('a')", ["it.getvalue() == 'a'"]),
    ],
)
def test_checks_hold_for_their_value_and_not_for_another(subject, source, expected):
    names, types = subject
    run = {"it": eval(source, names)}
    collector = CheckCollector(types, run, ["it"])
    collector.of_root("it", is_result=True)
    assert [show.check(check.to_json(changed=True)) for check in collector.checks] == expected
    assert all(check.holds(run) and not check.holds({"it": "other"}) for check in collector.checks)


@pytest.mark.parametrize("pattern", [r"[A-Z]{3}-\d{4}", r"(cat|dog)s?", r"[^a-z]\s\w+"])
def test_the_samples_of_a_pattern_match_it(pattern):
    samples = patterns.samples_of(re.compile(pattern))
    assert len(samples) > 1
    assert all(re.fullmatch(pattern, sample) for sample in samples)
