"""The records of real pytest runs, one run for each kind of job."""

import pytest

SIGN = """
    def sign(number):
        if number < 0:
            return "negative"
        return "positive"
"""


def name_of(test):
    return test.partition("::")[2]


def kills(records):
    return sorted(records["mutants"][0][kill["mutant"]]["after"] for kill in records["killed"])


def try_mutants(new_scratch, source, tests, **job):
    scratch = new_scratch({"stock.py": source, "test_stock.py": tests})
    return scratch.records(task="mutants", target="stock.py", **job)


def test_outcomes_leftovers_and_coverage_of_new_tests(new_scratch):
    tests = """
        import pytest, stock
        def test_passes(): assert stock.sign(1) == "positive"
        def test_fails(): assert stock.sign(1) == "negative"
        def test_skips(): pytest.skip()
        def test_leaves_state(): stock.sign = None
        def test_writes(): open("notes.txt", "w")
    """
    scratch = new_scratch({"stock.py": SIGN, "test_stock.py": tests, "test_broken.py": "import missing_module"})
    records = scratch.records(judged=["test_stock.py"], measured=["stock.py"])
    assert [
        (name_of(test["id"]), test["outcome"], test["leftover"] or (test["violation"] or {}).get("what"))
        for test in records["test"]
    ] == [
        ("test_passes", "passed", None),
        ("test_fails", "failed", None),
        ("test_skips", "skipped", None),
        ("test_leaves_state", "passed", "leaves stock.sign changed"),
        ("test_writes", "failed", "writes outside a temporary folder, to notes.txt"),
    ]
    assert [(each["path"], each["error"]["kind"]) for each in records["uncollected"]] == [
        ("test_broken.py", "missing_module")
    ]
    assert {name_of(each["id"]): each["lines"] for each in records["executed"]} == {
        "test_passes": [2, 4],
        "test_fails": [2, 4],
    }
    assert records["finished"] == [{"status": 1, "strays": []}]


def test_a_failure_is_explained_with_the_lines_that_it_ran(new_scratch):
    tests = """
        import stock
        def test_passes(): assert stock.sign(1) == "positive"
        def test_fails(): assert stock.sign(-1) == "minus"
    """
    records = new_scratch({"stock.py": SIGN, "test_stock.py": tests}).records(explains=True, traces_lines=True)
    (failure,) = records["failure"]
    assert (failure["phase"], failure["details"]["compared"]) == ("call", ["'negative'", "'minus'"])
    assert failure["details"]["frames"] == [{"path": "test_stock.py", "line": 3, "function": "test_fails"}]
    assert [(each["place"]["line"], each["failing"], each["passing"]) for each in records["line"]] == [
        (1, [], 0),
        (2, [1], 1),
        (3, [1], 0),
        (4, [], 1),
    ]


def test_screening_keeps_only_the_edit_that_fixes_one_test_and_breaks_no_other(new_scratch):
    tests = """
        import stock
        def test_kept(): assert stock.sign(1) == "positive"
        def test_zero(): assert stock.sign(0) == "negative"
    """
    scratch = new_scratch({"stock.py": SIGN, "test_stock.py": tests})
    start, failing = (scratch.copy / "stock.py").read_text().index("<"), ["test_stock.py::test_zero"]
    edits = [
        {"number": number, "path": "stock.py", "start": start, "end": start + 1, "text": text, "probes": failing}
        for number, text in enumerate([">", ">=", "<=", "(("])
    ]
    screening = {"edits": edits, "kept": ["test_stock.py::test_kept"], "seconds": {}}
    assert scratch.records(task="screen", screening=screening)["screened"] == [
        {"edit": 2, "passing": failing, "crashing": []}
    ]


def test_only_a_real_assertion_is_proved(new_scratch):
    tests = """
        import stock
        def test_exact(): assert stock.sign(1) == "positive"
        def test_not_none(): assert stock.sign(1) is not None
        def test_always_true(): assert len(stock.sign(1)) >= 0
        def test_only_calls(): stock.sign(1)
    """
    records = try_mutants(new_scratch, SIGN, tests, judged=["test_stock.py"], aim="assertion")
    assert {name_of(each["id"]): each["asserts"] for each in records["asserts"]} == {
        "test_exact": True,
        "test_not_none": False,
        "test_always_true": False,
        "test_only_calls": False,
    }


def test_a_check_that_nothing_is_yielded_is_real_and_one_inside_a_loop_over_nothing_is_not(new_scratch):
    source = """
        def rows(items):
            yield from items
    """
    tests = """
        import stock
        def test_empty(): assert list(stock.rows([])) == []
        def test_all(): assert all(row == 999 for row in stock.rows([]))
        def test_loop():
            for row in stock.rows([]):
                assert row == 999
    """
    records = try_mutants(new_scratch, source, tests, judged=["test_stock.py"], aim="assertion")
    asserts = {name_of(each["id"]): each["asserts"] for each in records["asserts"]}
    assert asserts == {"test_empty": True, "test_all": False, "test_loop": False}


def test_a_mutant_that_breaks_a_fixture_kills_no_later_one(new_scratch):
    source = """
        def add(db):
            db.execute("INSERT INTO stock VALUES (2)")

        def scarce(db):
            return [n for (n,) in db.execute("SELECT n FROM stock") if n < 3]
    """
    tests = """
        import sqlite3, pytest, stock

        @pytest.fixture(scope="session")
        def connection():
            return sqlite3.connect(":memory:")

        @pytest.fixture
        def db(connection):
            connection.execute("CREATE TABLE stock (n)")
            stock.add(connection)
            yield connection
            connection.execute("DROP TABLE stock")

        def test_scarce(db):
            assert stock.scarce(db) is not None
    """
    insert, select, dropped = kills(try_mutants(new_scratch, source, tests))
    assert (insert, select) == ('"INSERT INTO stock VALUES (2)~"', '"SELECT n FROM stock~"')
    assert dropped.endswith("; return None")


def test_a_mutant_that_changes_both_sides_or_only_skips_the_test_is_not_killed(new_scratch):
    source = """
        LIMIT = 7
        def key(): return "a"
        def size(): return 2
        def is_ready(): return True
    """
    tests = """
        import functools, pytest, stock

        KEY, remembered = stock.key(), functools.cache(stock.size)

        def test_size(): assert stock.size() == remembered()
        def test_key(): assert stock.key() == KEY
        def test_ready(): stock.is_ready() or pytest.skip()
        def test_limit(): assert stock.LIMIT == 7
    """
    assert kills(try_mutants(new_scratch, source, tests)) == ["8"]


def test_mutants_follow_a_test_into_the_script_that_it_starts(new_scratch):
    source = "def double(number): return number + number\nprint(double(4))"
    tests = """
        import subprocess, sys
        def test_script(): assert subprocess.check_output([sys.executable, "stock.py"]) == b"8\\n"
    """
    assert kills(try_mutants(new_scratch, source, tests)) == ["number - number", "return None"]


def test_migrating_does_not_count_towards_the_first_tests_limit(new_scratch):
    tests = """
        import time, pytest
        @pytest.fixture(scope="session")
        def django_db_setup(): time.sleep(0.6)
        def test_first(django_db_setup): pass
        def test_slow(): time.sleep(30)
    """
    records = new_scratch({"test_stock.py": tests}).records(patience=0.3)
    assert [test["outcome"] for test in records["test"]] == ["passed", "failed"]


@pytest.mark.parametrize(
    ("path", "others", "starts"),
    [("../.env", {}, False), (".env", {}, True), ("../.env", {"tools/test_tools.py": ""}, True)],
)
def test_a_member_that_finds_its_settings_only_from_its_own_folder_does_not_start_from_the_root(
    new_scratch, path, others, starts
):
    files = {
        ".env": "",
        "backend/pyproject.toml": "",
        "backend/shop/__init__.py": "",
        "backend/shop/config.py": f"open({path!r}).close()",
        "backend/tests/test_placeholder.py": "def test_placeholder(): pass",
    }
    records = new_scratch({**files, **others}).records(task="locate", packages=["shop"], files=["backend/tests"])
    assert bool(records["importable"]) == starts
