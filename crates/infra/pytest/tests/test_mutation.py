"""The mutation operators, the rewriting of a module, and what its probes record."""

import ast
import textwrap

import pytest

from testcraft_runtime.mutation import probes, regexes, results
from testcraft_runtime.mutation.describe import describe
from testcraft_runtime.mutation.fatal import FatalMutants
from testcraft_runtime.mutation.rewrite import instrument


class Instrumented:
    def __init__(self, source, *, is_for_search=True):
        tree, self.inventory = instrument(ast.parse(textwrap.dedent(source)), is_for_search=is_for_search)
        self.code = compile(tree, "<subject>", "exec")
        probes.install(lambda filename: filename == "<subject>")

    def call(self, *args, turns=1000, **setting):
        """Imports the module and calls its `f`."""
        with probes.observing(probes.Setting(turns, **setting)):
            exec(self.code, names := {})
            return names["f"](*args)

    def labels_reached_by(self, *args):
        self.call(*args)
        return {self.inventory.goals[goal]["label"] for goal in probes.hits} - {None}


def function(body):
    return "def f(a, b=None):\n" + textwrap.indent(body, "    ")


def counted_mutants(source, tmp_path):
    (tmp_path / "subject.py").write_text(source)
    inventory = Instrumented(source, is_for_search=False).inventory
    return [mutant["after"] for mutant in describe(tmp_path / "subject.py", inventory) if mutant["is_counted"]]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("c = a < b", ["a <= b"]),
        ("c = a <= b < a", ["a < b < a", "a <= b <= a"]),
        ("c = a is b", ["a is not b"]),
        ("c = a not in b", ["a in b"]),
        ("c = a + b", ["a - b"]),
        ("c = a % b", ["a // b"]),
        ("c = a and b", ["a or b"]),
        ("c = a.where(b, a)", ["a.where(a)", "a.where(b)"]),
        ("c = a.exclude(x=b)", ["a", "a.exclude()"]),
        ("c = -a", ["a"]),
        ("c = 1, 'x', b'x', True, None", ["2", "'x~'", "b'x~'", "False"]),
        ("c = min(a)", ["max(a)"]),
        ("c = a.strip()", ["a"]),
        ("c = sorted(a, key=b)", ["sorted(a)"]),
        ("c = f'total {a + b}'", ["a - b"]),
        ("a += b", ["pass", "a -= b"]),
        ("a.x = b", ["pass"]),
        ("a()", ["pass"]),
        ("yield a", ["(yield)"]),
        ("return a", ["return None"]),
        ("return None", ["return True"]),
        ("return a == b", ["a != b", "return True", "return False"]),
        ("if a: pass", ["True", "False"]),
        ("if a > b: pass", ["a >= b", "not a > b"]),
        ("for c in a: break", ["continue"]),
        ("raise ValueError('no')", ["pass", "return"]),
        ("raise HTTPException(a)", ["pass", "return", "raise HTTPException(a + 1)"]),
        ("logger.info('done')", []),
        ("assert a > 1", []),
    ],
)
def test_mutants_in_a_function(body, expected, tmp_path):
    assert counted_mutants(function(body), tmp_path) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("LIMIT = 3", ["4"]),
        ("class C:\n    size = 3", ["4"]),
        ("def f(a=3): ...", ["4"]),
        ("NAME_RE = 'a+'", ["'a+~'", "'a*'", "'a'"]),
        ("__version__ = '1'", []),
        ("T = TypeVar('T')", []),
        ("if windows:\n    LIMIT = 3", []),
        ("@njit\ndef f(a):\n    return a + 1", ["2", "a - 1", "return None"]),
        ("@vectorize\ndef f(a):\n    return a + 1", []),
    ],
)
def test_mutants_outside_functions(source, expected, tmp_path):
    assert counted_mutants(source, tmp_path) == expected


def test_a_long_table_does_not_outweigh_the_logic(tmp_path):
    assert len(counted_mutants(f"TABLE = {list(range(60))}", tmp_path)) == 12


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("^a$", ["a$", "^a"]),
        (r"\d{2}", [r"\w{2}", r"\d{3}", r"\d{1}"]),
        ("[a-c]", ["[a-d]", "[a-b]", "[b-c]"]),
        ("(", []),
    ],
)
def test_mutants_of_a_regular_expression(pattern, expected):
    assert [variant.value for variant in regexes.variants(pattern)] == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [(3, [4, 0, 0, -4]), ("ab", ["ab~", "", "", "baba"]), ({"a": [1]}, [{"a": [2]}, {}, {"a": [0]}, {}])],
)
def test_other_results_of_the_same_type(value, expected):
    assert [results.other(value, way) for way in range(results.COUNT)] == expected


def test_only_the_mutant_that_is_switched_on_takes_effect():
    module = Instrumented(function("return a * 2"))
    assert [module.call(6, mutant=mutant) for mutant in (-1, 0, 1, 2)] == [12, 18, 3, None]


def test_the_search_and_the_gates_number_mutants_alike():
    source = "LIMIT = 3\n" + function("logger.info('x')\nif a > LIMIT:\n    raise ValueError('big')\nreturn a + 1")
    searched, everything = (
        [ast.dump(each.mutated) for each in Instrumented(source, is_for_search=flag).inventory.mutants]
        for flag in (True, False)
    )
    assert len(everything) > len(searched) > 0
    assert everything[: len(searched)] == searched


@pytest.mark.parametrize("is_for_search", [True, False])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return 0 < a.pop() < 2, a", (False, [1])),
        ("return [] or a and a[0]", 1),
        ("return [c * 2 for c in a if c > 1]", [4]),
        ("for c in a:\n    pass\nelse:\n    return c", 2),
        ("try:\n    return {}[3]\nexcept KeyError as error:\n    return error.args", (3,)),
        ("match a:\n    case [_, c] if c > 1:\n        return c", 2),
        ("'Documented.'\nreturn f.__doc__", "Documented."),
    ],
)
def test_probes_do_not_change_what_code_does(body, expected, is_for_search):
    assert Instrumented(function(body), is_for_search=is_for_search).call([1, 2]) == expected


@pytest.mark.parametrize(
    ("condition", "argument", "expected"),
    [
        ("a > 10", 50, {"a_above_10"}),
        ("a > 10", 11, {"a_above_10"}),
        ("a > 10", 10, {"a_at_most_10", "a_is_10"}),
        ("a is None", 1, {"a_is_given"}),
        ("not a", "", {"there_is_no_a"}),
        ("a.startswith('#')", "#", {"a_starts_with_hash"}),
        ("a and len(a) == 2", "x", {"a_is_set", "a_length_is_not_2"}),
    ],
)
def test_goals_that_an_input_reaches(condition, argument, expected):
    assert Instrumented(function(f"if {condition}: pass")).labels_reached_by(argument) == expected


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [("m = a * 2", set()), ("m = a.get('size')", {"size_is_given"}), ("m = a._cache", set())],
)
def test_a_label_never_names_a_local_variable(assignment, expected):
    argument = type("Thing", (dict,), {"_cache": 1, "__mul__": lambda *_: 2})(size=1)
    assert Instrumented(function(f"{assignment}\nif m is None: pass")).labels_reached_by(argument) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a == 'key'", ("equal", "x", "key")),
        ("a in {'key': 1}", ("member", "x", ["key"])),
        ("{'key': 1}.get(a)", ("member", "x", ["key"])),
        ("a.endswith('.py')", ("affix", "x", ".py")),
        ("for c in (9, 2, 7): len(a) == c", ("equal", 1, 2)),
    ],
)
def test_operands_are_noted_only_for_wanted_sites(body, expected):
    module = Instrumented(function(body))
    module.call("x")
    assert probes.operands == {}
    module.call("x", wanted={0})
    assert probes.operands == {0: expected}


@pytest.mark.parametrize("body", ["while a < 500: a += 1", "return a < 60 and f(a + 1)", "[c for c in range(500)]"])
def test_too_many_turns_end_a_run(body):
    module = Instrumented(function(body))
    module.call(0)
    with pytest.raises(probes.TooManyTurns):
        module.call(0, turns=50)


def test_sets_can_be_iterated_backwards_and_lists_cannot():
    module = Instrumented(function("return list(set(a)), list(a)"))
    assert module.call([1, 2], reverses_order=True) == ([2, 1], [1, 2])


def test_only_the_mutant_that_was_on_is_blamed_for_a_crash():
    fatal = FatalMutants(3)
    assert not fatal.blame_current()
    fatal.note(1)
    assert fatal.blame_current()
    assert [mutant for mutant in (-1, 0, 1, 2) if mutant in fatal] == [1]


@pytest.mark.parametrize("is_for_search", [True, False])
def test_a_mutant_drops_the_decorator_that_turns_strangers_away(is_for_search):
    source = """
        def login_required(view):
            return lambda user: view(user) if user else "denied"

        @login_required
        def f(user):
            return user
    """
    module = Instrumented(source, is_for_search=is_for_search)
    mutant = next(place for place, each in enumerate(module.inventory.mutants) if each.original.lineno == 5)
    assert module.call(None) == "denied"
    assert module.inventory.mutants[mutant].goal in probes.hits
    assert module.call(None, mutant=mutant) is None


def test_a_generator_has_a_mutant_that_yields_one_more_item():
    module = Instrumented("def items():\n    return\n    yield\n", is_for_search=False)
    (number,) = (at for at, each in enumerate(module.inventory.mutants) if ast.unparse(each.mutated) == "yield '~'")
    assert not module.inventory.mutants[number].is_counted
    with probes.observing(probes.Setting(1000, mutant=number)):
        exec(module.code, names := {})
        assert list(names["items"]()) == ["~"]
    assert list(names["items"]()) == []
