"""What a real worker says of a module before it runs a case."""

import pytest

from harness import show

SUBJECT = '''
    import abc, contextlib, json, os, re, sys, time
    from dataclasses import dataclass
    from typing import Protocol

    ORDERS, _opened, TICKET = {}, 0, re.compile("a+")
    STAMP_FILE = os.path.expanduser("~/stamp.txt")

    def total(prices: list[float], *, rate: int = 20) -> float:
        """
        >>> total([1.5], rate=7)
        """
        return sum(prices) * rate

    def shout(words, times, callback):
        return [callback(word) for word in words] * len(range(times))

    def label(text, mode="short"):
        return text.upper() if mode in ("long", "wide") else text

    def city(order):
        return order["address"]["city"], order.get("count")

    def elapsed(timer=time.time, **options):
        return timer(), options.get("unit")

    def _unused(): return 1
    def _used(): return 1

    class Cart:
        def __init__(self, owner: str):
            self.owner = owner

        def add(self, item: str) -> None:
            self.last = item

        @property
        def size(self) -> int:
            return _used()

        def __add__(self, other):
            return self

        def __len__(self):
            return 0

    class Gateway(Protocol):
        def charge(self, cents: int) -> str: ...

    def pay(gateway: Gateway):
        try:
            return gateway.charge(1)
        except TimeoutError:
            return None

    class Tax(abc.ABC):
        @abc.abstractmethod
        def percent(self) -> int: ...

    async def remind(mailer):
        await mailer.deliver("Please pay")

    @contextlib.contextmanager
    def opened():
        yield 1

    @dataclass
    class Ticket:
        code: str

    def open_ticket() -> Ticket:
        global _opened
        _opened += 1
        ORDERS["a"] = Ticket("a")
        return ORDERS["a"]

    def close_ticket(code: str):
        return os.environ.get("DESK_MODE"), input(), sys.argv[1]

    def settings():
        with open("settings.json") as handle:
            return json.load(handle)["port"]

    def is_stamped():
        return os.path.exists(STAMP_FILE) or os.path.exists(os.environ.get("SHELF_DIR", "shelf"))
'''


@pytest.fixture(scope="module")
def worker(start_worker):
    conftest = "import pytest, subject\n\n@pytest.fixture\ndef full_cart():\n    return subject.Cart('ada')\n"
    return start_worker(
        SUBJECT, {"conftest.py": conftest, "README.md": "```python\ncart = Cart('bo')\ncart.add('pen')\n```"}
    )


@pytest.mark.parametrize(
    "expected",
    [
        "function total(prices: list[float], rate?: int)",
        "function shout(words: list[any], times: int, callback: callable(1) -> any)",
        "function label(text: str, mode?: str)",
        "function city(order: {address: {city: str}, count?: int} | dict[any, any])",
        "function elapsed(timer: timer, unit?: any, options?: any)",
        "function _unused()",
        "construct Cart(owner: str)",
        "method Cart.add(item: str)",
        "getter Cart.size()",
        "binary Cart.__add__(other: Cart | any)",
        "builtin Cart.__len__()",
        "fixture full_cart()",
        "getter Ticket.code()",
        "construct ConcreteTax()",
        "function remind(mailer: Mailer)",
        "fake Gateway(charge?: str, charge_error?: one_of(TimeoutError('something happened')) | "
        "tuple[one_of(TimeoutError('something happened')), str]) at None "
        "sets ['charge.return_value', 'charge.side_effect']",
        "template chdir() as monkeypatch.chdir(tmp_path / '')",
        "template setenv(path: one_of(tmp_path / '')) as monkeypatch.setenv('SHELF_DIR', str(<path>))",
        "template setattr(path: one_of(tmp_path / 'stamp.txt') | path) "
        "as monkeypatch.setattr('subject.STAMP_FILE', str(<path>))",
    ],
)
def test_operations(worker, expected):
    assert expected in worker.operations


def test_a_private_function_that_the_module_calls_is_no_operation(worker):
    assert "function _used()" not in worker.operations


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("total", {"is_void": False, "changes_state": False, "uses_globals": False, "manner": "direct"}),
        ("Cart", {"is_inert": True, "is_target": True}),
        ("Cart.add", {"is_void": True, "changes_state": True}),
        ("remind", {"manner": "awaited"}),
        ("opened", {"manner": "entered"}),
        ("open_ticket", {"uses_globals": True}),
        ("full_cart", {"is_target": False}),
    ],
)
def test_facts_of_an_operation(worker, name, expected):
    assert {fact: worker.operation(name)[fact] for fact in expected} == expected


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("ConcreteTax", "class ConcreteTax(Tax):\n    def percent(self):\n        return 3"),
        ("Mailer", "async def deliver(self, *args, **kwargs): ..."),
        ("orders", "orders = {}\n    monkeypatch.setattr('subject.ORDERS', orders)"),
        ("fresh_state", "monkeypatch.setattr('subject._opened', 0)"),
    ],
)
def test_helpers(worker, name, part):
    assert part in worker.helper(name)


def test_hints_come_from_comparisons_and_examples(worker):
    assert list(map(show.value, worker.operation("label")["params"][1]["hints"])) == ["'long'", "'wide'"]
    assert list(map(show.value, worker.operation("total")["params"][1]["hints"])) == ["7"]


def test_seeds_come_from_doctests_and_the_readme(worker):
    def source(step):
        call = step["action"]["call"]
        arguments = ", ".join(show.value(value) for _, value in call["args"])
        return f"{worker.catalog['operations'][call['op']]['name']}({arguments})"

    seeds = ["; ".join(map(source, seed["steps"])) for seed in worker.catalog["seeds"]]
    assert {"total([1.5], 7)", "Cart('bo'); Cart.add('pen')"} <= set(seeds)


def test_what_functions_read(worker):
    functions = {function["name"]: function for function in worker.catalog["functions"]}
    reads = [
        [functions[name][key] for key in ("variables", "reads_input", "reads_arguments")]
        for name in ("close_ticket", "total")
    ]
    assert reads == [[["DESK_MODE"], True, True], [[], False, False]]
    preparations = [worker.catalog["operations"][index]["name"] for index in functions["settings"]["preparations"]]
    assert preparations == ["write_files", "chdir"]
    assert ["data.json", '{"port": 3}'] in worker.catalog["documents"]


def test_a_class_that_its_package_claims_is_still_the_modules_own(start_worker):
    source = """
        import functools

        class Url:
            def __init__(self, text: str):
                self.is_secure = text.startswith("https:")

        @functools.singledispatch
        def port_of(value: str) -> int:
            return 80

        @port_of.register
        def _(value: int) -> int:
            return value + 1
    """
    files = {"web/__init__.py": "from web._url import Url\n\nUrl.__module__ = __name__\n", "web/_url.py": source}
    worker = start_worker(files=files, module="web._url")
    assert [each["name"] for each in worker.catalog["operations"] if each["is_target"]] == ["port_of", "Url"]
    worker.check("Url('https:')", "result.is_secure is True")


@pytest.mark.parametrize(
    ("source", "reason", "part"),
    [("import missing_module", "error", "missing_module"), ("open('log.txt', 'w')", "blocked", "to log.txt")],
)
def test_a_module_that_cannot_be_imported_safely_is_refused(start_worker, source, reason, part):
    assert part in str(start_worker(source).first_message["refused"][reason])
