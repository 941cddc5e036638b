"""What a test leaves changed in the process is named and put back, and a cache is not held against it."""

import threading

import pytest

from testcraft_runtime.state import ProcessState

SUBJECT = """
    import decimal, functools, os, sys

    ORDERS, NESTED, SQUARES, _cache = [], {"a": [1]}, {}, {}
    count, _client = 0, None
    ENGINE_OPTIONS, LIMITS = {}, {}
    most = LIMITS.get("most")

    class Config:
        debug = False

    def remember(item, seen=[]):
        seen.append(item)

    def square(number):
        if number not in SQUARES:
            SQUARES[number] = number * number
        return SQUARES[number]

    def client():
        global _client
        if _client is None:
            _client = Config()

    @functools.cache
    def cached():
        return 1

    class Color:
        @classmethod
        @functools.cache
        def parse(cls):
            return 1

    _TREE, _SEEN = {}, {}

    def tree():
        if not _TREE:
            _TREE.setdefault("a", {})["b"] = {}
        return _TREE

    _NAMES = {}

    def names():
        if not _NAMES:
            _NAMES["a"] = {}
        return _NAMES

    def register(name):
        names()[name] = {}

    def see(name):
        if not _SEEN:
            _SEEN[name] = {}
"""


@pytest.mark.parametrize(
    ("change", "what", "reading"),
    [
        ("ORDERS.append(1)", "subject.ORDERS", "ORDERS"),
        ("NESTED['a'].clear()", "subject.NESTED", "NESTED"),
        ("LIMITS['most'] = 1", "subject.LIMITS", "LIMITS"),
        ("register('b')", "subject._NAMES", "_NAMES"),
        ("see('a')", "subject._SEEN", "_SEEN"),
        ("count += 1", "subject.count", "count"),
        ("Config.debug = True", "subject.Config.debug", "Config.debug"),
        ("Config.extra = 1", "subject.Config.extra", "hasattr(Config, 'extra')"),
        ("remember(1)", "subject.remember.seen", "remember.__defaults__"),
        ("os.environ['LEFT_BEHIND'] = '1'", "the environment", "os.getenv('LEFT_BEHIND')"),
        ("os.chdir(os.path.dirname(__file__))", "the working folder", "os.getcwd()"),
        ("sys.path.append(__file__)", "sys.path", "sys.path"),
        ("decimal.getcontext().prec = 3", "the decimal context", "decimal.getcontext().prec"),
    ],
)
def test_a_change_is_named_and_undone(load, change, what, reading):
    project, module = load(SUBJECT)
    before, state = repr(eval(reading, vars(module))), ProcessState(project, [module])
    exec(change, vars(module))
    assert state.restore() == f"leaves {what} changed"
    assert repr(eval(reading, vars(module))) == before
    assert state.restore() is None


@pytest.mark.parametrize(
    "use", ["square(3)", "_cache['a'] = []", "client()", "cached()", "tree()", "ENGINE_OPTIONS['echo'] = 1"]
)
def test_a_filled_cache_is_no_change(load, use):
    project, module = load(SUBJECT)
    state = ProcessState(project, [module])
    exec(use, vars(module))
    assert state.restore(keep_caches=True) is None


def test_memoised_results_are_cleared(load):
    project, module = load(SUBJECT)
    module.cached(), module.Color.parse()
    ProcessState(project, [module]).clear_caches()
    assert module.cached.cache_info().currsize == module.Color.parse.cache_info().currsize == 0


def test_a_thread_counts_until_it_ends(load):
    project, module = load(SUBJECT)
    state, stop = ProcessState(project, [module]), threading.Event()
    thread = threading.Thread(target=stop.wait, daemon=True)
    thread.start()
    assert state.leaves_threads()
    stop.set()
    thread.join()
    assert not state.leaves_threads()


def test_a_setting_that_a_lazy_object_has_looked_up_is_no_change_but_another_value_is(load):
    project, module = load("""
        class Settings:
            def __getattr__(self, name):
                setattr(self, name, {"LIMIT": 3}[name])
                return 3

        settings = Settings()
    """)
    state = ProcessState(project, [module])
    assert (module.settings.LIMIT, state.restore()) == (3, None)
    module.settings.LIMIT = 4
    assert state.restore() == "leaves subject.settings.LIMIT changed"
