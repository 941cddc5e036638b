"""A module that the rest of its package drives, and what a crash says about the input."""

import pytest

PACKAGE = {
    "README.md": "Call `notes.render(text)`.\n\n```python\nnotes.render(text, width=40)\n```\n",
    "notes/__init__.py": "from notes.api import fetch, render, version\n",
    "notes/api.py": """
        from notes import layout
        from notes.remote import fetch

        def render(text, **options):
            return layout.Page(**options)._fill(text)

        def version():
            return "1"
    """,
    "notes/remote.py": """
        import socket
        from notes import layout

        def fetch(host):
            return layout.Page()._fill(socket.gethostbyname(host))
    """,
    "notes/layout.py": """
        import copy, types

        class Page:
            def __init__(self, width=80, style=None):
                self.width = width
                self.margin = 0
                self.border = _border(copy.deepcopy(style).get("border")) if style else None

            def _fill(self, text):
                return text[self.margin : self.width]

            def __enter__(self):
                return _Writer()

            def __exit__(self, *_):
                pass

        class _Writer:
            def write(self, line):
                return line

        class Joiner:
            def __call__(self, parts):
                return "".join(parts)

        class Mark:
            pass

        END, join = Mark(), Joiner()

        def _border(border):
            kinds = {"thin": "-", "thick": "="}
            return kinds[border["kind"]] if border["kind"] in kinds else ""

        def last_mark():
            return END

        def options():
            made = types.SimpleNamespace()
            made.wrap = True
            return made

        async def read(receive):
            return (await receive())["body"]

        def guarded(text):
            try:
                return text.upper()
            except Exception as error:
                raise ValueError("cannot be shown") from error

        def loudly(text):
            try:
                return text + "!"
            except Exception as error:
                raise ValueError("cannot be said") from error

        try:
            from no_such_library import paint
        except ImportError:
            pass

        def painted():
            return paint()
    """,
}


@pytest.fixture(scope="module")
def layout(start_worker):
    return start_worker(files=PACKAGE, module="notes.layout")


def targets(worker):
    return {each["name"] for each in worker.catalog["operations"] if each["is_target"]}


def test_public_functions_that_lead_into_the_module_are_entry_points(layout):
    assert "render" in targets(layout)
    assert not {"version", "fetch"} & targets(layout)


def test_a_module_whose_names_the_package_exports_needs_none(start_worker):
    files = {
        "money/__init__.py": "from money.taxes import tax\nfrom money.bills import bill\n",
        "money/taxes.py": "def tax(net):\n    return net / 5\n",
        "money/bills.py": "from money.taxes import tax\n\ndef bill(net):\n    return net + tax(net)\n",
    }
    assert targets(start_worker(files=files, module="money.taxes")) == {"tax"}


def test_keywords_that_are_handed_on_are_parameters(layout):
    assert [param["name"] for param in layout.operation("render")["params"]] == ["text", "width", "style"]


def test_an_example_may_leave_an_argument_open(layout):
    render = layout.catalog["operations"].index(layout.operation("render"))
    acts = [seed["steps"][-1]["action"]["call"] for seed in layout.catalog["seeds"]]
    assert {"op": render, "receiver": None, "args": [[1, {"int": 40}]]} in acts


def test_keys_are_followed_into_other_functions(layout):
    (border,) = layout.operation("Page")["params"][1]["type"]["union"][0]["record"]
    (kind,) = border["type"]["record"]
    assert (border["name"], kind["name"]) == ("border", "kind")
    assert kind["type"]["union"][0] == {"one_of": [{"str": "thin"}, {"str": "thick"}]}


def test_what_the_module_hands_out_can_be_used(layout):
    assert {"_Writer.write", "join"} <= targets(layout)
    assert "_Writer" not in targets(layout)
    assert layout.operation("Page.margin")["form"] == {"setter": "margin"}


def test_an_awaited_callback_answers_with_what_the_code_reads(layout):
    answers = [
        param["type"] for each in layout.catalog["operations"] if "fake" in each["form"] for param in each["params"]
    ]
    assert {"record": [{"name": "body", "type": "str", "is_required": True}]} in answers


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("last_mark()", "result is END"),
        ("options()", "result.wrap is True"),
        ("loudly(3)", "unfit"),
        ("painted()", "unfit"),
    ],
)
def test_observations(layout, case, expected):
    layout.check(case, expected)


@pytest.mark.parametrize(
    ("case", "given", "wanted"),
    [
        ("Page(style='bold')", {"one_of": [{"str": "bold"}]}, {"kind": {"dict": ["any", "any"]}}),
        ("Page(style={'border': {}})", {"dict": ["any", "any"]}, {"key": {"str": "kind"}}),
        ("Page(style={'border': 3})", "int", {"kind": {"union": [{"dict": ["any", "any"]}, {"list": "any"}]}}),
        ("join([3])", "int", {"kind": "str"}),
    ],
)
def test_a_crash_says_what_was_wanted(layout, case, given, wanted):
    misfit = layout.observe(case, depth="search")["misfit"]
    assert (misfit["given"], misfit["wanted"]) == (given, wanted)


def test_an_error_that_is_raised_on_purpose_asks_for_nothing(layout):
    assert layout.observe("guarded(3)", depth="search")["misfit"] is None


def test_a_result_that_raises_when_it_is_looked_at_does_not_end_the_worker(start_worker):
    worker = start_worker("""
        class Unset:
            def __getattribute__(self, name):
                raise RuntimeError(name)

        def pair():
            return [3, Unset()]
    """)
    worker.check("pair()", "unfit")
    worker.check("len(pair())", "result == 2")


@pytest.fixture(scope="module")
def awkward(start_worker):
    return start_worker("""
        import dataclasses, typing

        class Base:
            def __init__(self, name, size=3):
                self.name = name

        class Child(Base):
            def __init__(self, **options):
                Base.__init__(self, **options)

        class Point(typing.NamedTuple):
            x: int

        class Theme:
            __slots__ = ("color",)

        ORIGIN, PLAIN = Point(0), Theme()

        def start(theme: Theme):
            return ORIGIN

        def is_allowed(request):
            expected = "sk-live-0123456789abcdef"
            return request["token"] == expected

        def is_idle(queue):
            return 1 if queue.len() == 0 else 2

        def depth(schema):
            return depth(schema["not"]) + depth(schema["items"])

        def imports():
            try:
                import json
            except ImportError:
                pass

        class Writer:
            def __enter__(self):
                self.indent = 0

            def line(self):
                return self.indent

            def page(self):
                return self.indnet

        def content(match):
            return match.group(1)

        def forgets():
            return json
    """)


def test_a_key_that_the_code_compares_with_is_not_offered(awkward):
    assert "token" in repr(awkward.operation("is_allowed"))
    assert "sk-live" not in repr(awkward.catalog)


def test_keywords_for_a_base_that_is_called_by_name(awkward):
    assert [param["name"] for param in awkward.operation("Child")["params"]] == ["name", "size"]


def test_a_constant_whose_changes_would_go_unnoticed_is_no_input(awkward):
    names = {each["name"] for each in awkward.catalog["operations"]}
    assert ("ORIGIN" in names, "PLAIN" in names) == (True, False)


def test_a_recursive_function_is_read_once(awkward):
    assert repr(awkward.operation("depth")).count("'items'") == 1


def test_a_record_is_spelled_out_although_it_has_a_name(awkward):
    awkward.check("start(None)", "result == Point(x=0)")


def test_a_forgotten_import_is_still_a_crash(awkward):
    assert awkward.observe("forgets()")["outcome"]["accident"]["name"] == "NameError"


def test_a_call_before_the_object_is_entered_is_no_crash_and_a_misspelling_is(awkward):
    assert awkward.observe("Writer().line()")["outcome"] == "unfit"
    assert "accident" in awkward.observe("Writer().page()")["outcome"]


def test_what_has_a_group_is_not_taken_for_a_path(awkward):
    assert "path" not in repr(awkward.operation("content")["params"][0]["type"])
