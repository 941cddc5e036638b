"""Which mutants a test is still run with, and which of its failures count."""

import ast
from types import SimpleNamespace

import pytest

from testcraft_runtime.mutation.inventory import Mutant
from testcraft_runtime.plugin.tally import Progress, Tally

COUNTED, UNCOUNTED, OF_RESULT, RUN_ON_IMPORT, CONSTANT = range(5)
NODE = ast.Pass()
MUTANTS = [
    Mutant(0, NODE, NODE),
    Mutant(0, NODE, NODE, is_counted=False),
    Mutant(0, NODE, NODE, is_counted=False, decides_outcome=True),
    Mutant(1, NODE, NODE),
    Mutant(None, NODE, NODE),
]


def new_tally(aim, settled=()):
    sent = []
    return Tally(SimpleNamespace(aim=aim, settled=settled), SimpleNamespace(send=sent.append), MUTANTS, {1}), sent


def new_progress(is_judged):
    return Progress("test", "test", is_judged, True, reached=[COUNTED, UNCOUNTED, OF_RESULT, RUN_ON_IMPORT])


@pytest.mark.parametrize(
    ("aim", "is_judged", "settled", "expected"),
    [
        ("count", False, [], [COUNTED]),
        ("count", False, [COUNTED], []),
        ("count", True, [], [COUNTED, OF_RESULT, UNCOUNTED, RUN_ON_IMPORT]),
        ("assertion", True, [], [OF_RESULT, UNCOUNTED, COUNTED, RUN_ON_IMPORT]),
        ("value", True, [], [COUNTED, UNCOUNTED, OF_RESULT]),
    ],
)
def test_the_order_of_mutants_for_a_test_that_kills_none(aim, is_judged, settled, expected):
    tally, progress, tried = new_tally(aim, settled)[0], new_progress(is_judged), []
    for mutant in tally.open_for(progress):
        tally.record(progress, mutant, None)
        tried.append(mutant)
    assert tried == expected


@pytest.mark.parametrize(
    ("mutant", "is_own_check", "from_import", "expected"),
    [
        (COUNTED, None, False, []),
        (COUNTED, False, False, ["killed"]),
        (COUNTED, True, False, ["asserts", "killed"]),
        (UNCOUNTED, True, False, ["asserts"]),
        (RUN_ON_IMPORT, False, False, []),
        (RUN_ON_IMPORT, False, True, ["killed"]),
    ],
)
def test_what_a_failure_proves(mutant, is_own_check, from_import, expected):
    tally, sent = new_tally("count")
    assert sent.pop() == {"pending": [RUN_ON_IMPORT, CONSTANT]}
    tally.record(new_progress(True), mutant, is_own_check, from_import=from_import)
    assert [kind for record in sent for kind in record] == expected


def test_a_test_owes_only_the_kills_that_it_was_written_for():
    tally, progress = new_tally("value")[0], new_progress(True)
    progress.has_asserted, progress.expected = True, [OF_RESULT]
    assert (next(tally.open_for(progress)), tally.lacks_proof(progress)) == (OF_RESULT, True)
    tally.record(progress, OF_RESULT, None)
    assert not tally.lacks_proof(progress)
    progress.expected = None
    assert tally.lacks_proof(progress)


@pytest.mark.parametrize(("aim", "is_tried_again"), [("count", False), ("everything", True)])
def test_a_killed_mutant_is_settled_unless_every_killer_is_wanted(aim, is_tried_again):
    tally = new_tally(aim)[0]
    tally.record(new_progress(False), COUNTED, False)
    assert (COUNTED in tally.open_for(new_progress(False))) is is_tried_again
