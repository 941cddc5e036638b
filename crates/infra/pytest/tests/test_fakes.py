"""The worker's fakes behave as `unittest.mock` does, and notice where a real mock would invent an answer."""

import asyncio
import functools
from unittest import mock

import pytest

from testcraft_runtime.worker import fakes


class Gateway:
    def charge(self, cents): ...

    async def refund(self): ...


@pytest.fixture(autouse=True)
def _fresh_shared_state(monkeypatch):
    for name, value in {"has_invented_answer": False, "answered": {Gateway: {"charge"}}, "results": []}.items():
        monkeypatch.setattr(fakes.Shared, name, value)


def run(script, create_autospec):
    """The value of the script's last expression, or the class of its error."""
    names = {"fake": create_autospec(Gateway, instance=True), "Gateway": Gateway, "asyncio": asyncio}
    setup, _, last = script.rpartition("; ")
    try:
        exec(setup, names)
        return eval(last, names)
    except Exception as error:
        return type(error)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("isinstance(fake, Gateway)", True),
        ("fake.charge.return_value = 3; fake.charge(1)", 3),
        (
            "fake.charge(1); fake.charge(cents=2); fake.charge.call_count, fake.charge.call_args.kwargs",
            (2, {"cents": 2}),
        ),
        ("fake.charge()", TypeError),
        ("fake.missing", AttributeError),
        ("fake.charge.side_effect = KeyError(); fake.charge(1)", KeyError),
        ("fake.charge.side_effect = (1, 2); fake.charge(1), fake.charge(1)", (1, 2)),
        ("fake.refund.return_value = 3; asyncio.run(fake.refund())", 3),
    ],
)
def test_a_fake_behaves_as_an_autospec(script, expected):
    assert run(script, fakes.create_autospec) == run(script, mock.create_autospec) == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("fake.charge(1)", True),
        ("fake.charge.return_value = 3; fake.charge(1)", False),
        ("fake.other = type(fake)(); fake.other()", False),
        ("fake.other = type(fake)(); bool(fake.other())", True),
        ("bool(fake)", False),
        ("str(fake)", True),
    ],
)
def test_an_invented_answer_is_noticed(script, expected):
    run(script, fakes.create_autospec)
    assert fakes.Shared.has_invented_answer is expected


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ({"status_code": 404}, True),
        ({"status_code": 200}, False),
        ({"status_code": 404, "raise_for_status.side_effect": OSError()}, False),
        ({"status_code": 200, "raise_for_status.side_effect": OSError()}, True),
        ({"ok": False}, True),
    ],
)
def test_a_response_that_no_server_could_give_is_noticed(answers, expected):
    response = fakes.Fake()
    response.raise_for_status()
    for path, answer in answers.items():
        *owners, name = path.split(".")
        setattr(functools.reduce(getattr, owners, response), name, answer)
    assert fakes.contradicts_itself(response) is expected
