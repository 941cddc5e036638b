"""Holds `protocol.py` to the files in `protocol/`, which the unit tests of `worker.rs` and `records.rs` also read.

After a change to the protocol, write the files anew with `INSTA_UPDATE=always`, as for the Rust snapshots.
"""

import json
import os
from pathlib import Path

import pytest

from harness.schema import assert_conforms, examples
from testcraft_runtime import protocol

FOLDER = Path(__file__).with_name("protocol")


@pytest.mark.parametrize(("name", "kind"), [("messages.jsonl", protocol.Message), ("records.jsonl", protocol.Record)])
def test_rust_is_given_an_example_of_every_variant(name, kind):
    text = "".join(json.dumps(example, separators=(",", ":")) + "\n" for example in examples(kind, set()))
    if os.environ.get("INSTA_UPDATE") == "always":
        (FOLDER / name).write_text(text)
    assert (FOLDER / name).read_text() == text


def test_the_lines_that_rust_writes_are_a_greeting_and_an_order():
    greeting, order = map(json.loads, (FOLDER / "orders.jsonl").read_text().splitlines())
    assert_conforms(greeting, protocol.Greeting)
    assert_conforms(order, protocol.Order)


@pytest.mark.parametrize(
    "record",
    [
        {"marked": "1"},
        {"marked": 1, "called": None},
        {"unknown": None},
        {"killed": {"id": "a"}},
        {"killed": {"id": "a", "mutant": 1, "more": 2}},
        {"startup_error": {"kind": "odd", "name": "a", "message": "a", "place": None}},
    ],
)
def test_a_record_that_strays_from_the_protocol_is_noticed(record):
    with pytest.raises(AssertionError):
        assert_conforms(record, protocol.Record)
