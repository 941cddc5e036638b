"""Command lines with a home folder, management commands, background tasks and settings objects."""

import functools

import pytest
from test_recipes import files_of, joined

SUBJECTS = {
    "notebook": {"files": files_of("notebook"), "module": "notebook"},
    "recall": {"files": files_of("library_site"), "module": "library.management.commands.recall"},
    "jobs": {"source": joined("jobs")},
    "options": {"source": joined("options"), "files": {".env": "SHOP_DEBUG=true\n"}, "SHOP_PORT": "4444"},
}
RUN = "S['typer.testing:CliRunner']().invoke"
SET = "S[':set_variables'](monkeypatch, "


@pytest.fixture(scope="module")
def worker_for(start_worker):
    return functools.cache(lambda subject: start_worker(**SUBJECTS[subject]))


@pytest.mark.parametrize(
    ("subject", "part"),
    [
        ("notebook", "as self.invoke(app, ['show', <number>, --loud <loud>])"),
        ("notebook", "write_config(settings: {notes.bullet?: one_of('*') | str})"),
        ("recall", "recall(title: str, dry_run?: bool) as run_command(<title>, --dry-run <dry_run>)"),
        ("jobs", "function total(prices: list[int])\nfunction remind(days: int)\nfunction label(number: int)"),
        ("options", "Settings(variables: {SHOP_HOST: str, SHOP_PORT?: int, SHOP_DEBUG?: bool})"),
    ],
)
def test_operations(worker_for, subject, part):
    assert part in "\n".join(worker_for(subject).operations)


@pytest.mark.parametrize(
    ("subject", "case", "expected"),
    [
        ("notebook", f"{RUN}(app, ['add', 'a']); {RUN}(app, ['show', '1'])", ["result.output == '* a\\n'"]),
        ("notebook", f"{RUN}(app, ['show', '1'])", ["result.exit_code == 2"]),
        ("recall", "S[':run_command']('a')", ["raised CommandError: no such book"]),
        ("recall", "Book.objects.create(title='a'); S[':run_command']('a')", ["result == 'Recalled 1\\n'"]),
        ("jobs", "remind(-1)", ["raised ValueError: not yet due"]),
        ("jobs", "sent_tasks; check_out(7, False)", ["sent_tasks == [{'task': 'subject.total', 'args': [[7]]}]"]),
        (
            "jobs",
            "sent_tasks; check_out(7, True)",
            ["sent_tasks == [{'task': 'subject.remind', 'args': [1], 'countdown': 60}]"],
        ),
        (
            "jobs",
            "sent_tasks; ship(7)",
            [
                "sent_tasks == [{'task': 'label', 'args': [7]}, "
                "{'task': 'subject.archive', 'args': [7], 'queue': 'default'}]"
            ],
        ),
        ("jobs", "monkeypatch.undo(); check_out(7, False)", ["blocked: sends a task to a broker"]),
        ("options", f"{SET}{{'SHOP_HOST': 'a'}}); Settings().address", ["result == 'https://a:8000'"]),
        ("options", f"{SET}{{'SHOP_HOST': 'a', 'SHOP_DEBUG': True}}); log_level()", ["result == 'DEBUG'"]),
        (
            "options",
            f"{SET}{{'SHOP_HOST': 'a', 'SHOP_PORT': 80}}); Settings()",
            ["raised ValidationError: the port is reserved"],
        ),
    ],
)
def test_observations(worker_for, subject, case, expected):
    worker = worker_for(subject)
    worker.check(case, *expected)
    assert not list(worker.scratch.home.iterdir())


def test_a_command_is_first_tried_after_one_that_stores(worker_for):
    catalog = worker_for("notebook").catalog
    ops = ([step["action"]["call"]["op"] for step in seed["steps"]] for seed in catalog["seeds"])
    assert ["CliRunner", "add", "show"] in [[catalog["operations"][op]["name"] for op in each] for each in ops]
