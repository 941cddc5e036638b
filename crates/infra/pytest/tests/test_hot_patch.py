"""An edit that is applied to a loaded module gives what the edited source would."""

from pathlib import Path

import pytest

from testcraft_runtime.repair.hot_patch import LoadedFile

SUBJECT = """
    import functools

    RATE = 10
    DOUBLED = RATE * 2

    @functools.cache
    def total(price, fee=5):
        return price - fee

    def adder(step):
        return lambda number: number + step

    add_two, alias = adder(2), total

    class Cart:
        LIMIT = 3

        def __init__(self):
            self.__size = 4

        def is_full(self):
            return self.__size < self.LIMIT

    cart = Cart()
"""


@pytest.mark.parametrize(
    ("old", "new", "expression", "expected"),
    [
        ("price - fee", "price + fee", "alias(1)", 6),
        ("fee=5", "fee=1", "total(1)", 0),
        ("number + step", "number * step", "add_two(5)", 10),
        ("RATE = 10", "RATE = 11", "DOUBLED", 22),
        ("LIMIT = 3", "LIMIT = 9", "cart.is_full()", True),
        ("__size <", "__size >=", "cart.is_full()", True),
    ],
)
def test_an_edit_takes_effect_and_leaves_the_file_alone(load, old, new, expression, expected):
    project, module = load(SUBJECT)
    source = Path(module.__file__).read_text()
    LoadedFile(project, "subject.py").apply_edit(source.index(old), source.index(old) + len(old), new)
    assert eval(expression, vars(module)) == expected
    assert Path(module.__file__).read_text() == source
