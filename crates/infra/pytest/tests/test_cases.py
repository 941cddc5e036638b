"""What a real worker observes when it runs a case."""

import socket

import pytest

from harness import show

SUBJECT = '''
    import asyncio, contextlib, itertools, os, random, re, sys, tempfile, threading, time, uuid, warnings
    from datetime import date
    from pathlib import Path

    STAMP_FILE, SEEN = Path.home() / "app" / "stamp.txt", []

    def fee(weight):
        if weight > 10:
            return 5
        return 2

    def parse(text):
        try:
            return int(text)
        except ValueError as error:
            raise ValueError(f"not a count: {error}") from error

    def promised(text):
        """Raises ValueError for words."""
        return int(text)

    def average(numbers): return sum(numbers) / len(numbers)

    def hiding(order):
        try:
            return order.value()
        except Exception:
            return -1

    def spin():
        while True:
            pass

    class Counter:
        def __init__(self): self.count, self.name = 0, "a"
        def add(self): self.count += 1

    def evens(): yield from (0, 2)
    def endless(): return itertools.count()
    async def doubled(number): return number * 2
    async def countdown(): yield 1

    @contextlib.contextmanager
    def ignoring():
        with contextlib.suppress(KeyError):
            yield "inside"

    def greet(): print("hello")
    def old(): warnings.warn("use new", DeprecationWarning)
    def today(): return date.today()
    def nap(): time.sleep(3600)
    def new_id(): return str(uuid.uuid4())
    def roll(): return random.randint(1, 1000)
    def variable(name): return os.environ.get(name)
    def first_argument(): return sys.argv[1:]
    def leak(): globals()["SEEN"].append(1)
    def save(path): path.write_text("saved")
    def stamp(): return STAMP_FILE.exists()
    def at_home(): return (Path.home() / "notes").exists()
    def in_temp(): Path(tempfile.gettempdir(), "lock").write_text("1")
    def run_loop(): return asyncio.run(doubled(1))
    def in_order(words): return list(set(words))
    def first_file(folder): return [path.name for path in folder.glob("*.log")][0]
    def is_ticket(text): return re.fullmatch("T[12]", text)
    def crash(): os._exit(1)
    def start_thread(): threading.Thread(target=threading.Event().wait, daemon=True).start()
'''


@pytest.fixture(scope="module")
def worker(start_worker):
    return start_worker(SUBJECT, SERVICE_TOKEN="hunter2-hunter2")


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("fee(1)", ["returned", "result == 2"]),
        ("parse('x')", ["raised ValueError: not a count", "no invalid literal"]),
        ("promised('x')", ["raised ValueError"]),
        ("average([])", ["slip ZeroDivisionError"]),
        ("average(None)", ["misfit TypeError"]),
        ("hiding({})", ["hidden slip AttributeError"]),
        ("hiding(None)", ["hidden misfit AttributeError"]),
        ("spin()", ["hang"]),
        ("a = fee(1); b = average([]); fee(1)", ["set-up failed at line 2"]),
        ("counter = Counter(); counter.add()", ["counter.count == 1"]),
        ("evens()", ["result == [0, 2]", "drives by list"]),
        ("endless()", ["result == [0, 1, 2, 3, 4]", "drives by take"]),
        ("doubled(2)", ["result == 4", "drives by await"]),
        ("countdown()", ["result == [1]", "drives by collect"]),
        ("E(ignoring())", ["result == 'inside'"]),
        ("E(ignoring()); L(KeyError())", ["returned"]),
        ("E(ignoring()); L(OSError())", ["raised OSError"]),
        ("greet()", ["stdout == 'hello\\n'"]),
        ("old()", ["warns use new"]),
        ("today()", ["result == date(2024, 1, 15)", "patches subject.date"]),
        ("clock.advance(days=1); today()", ["result == date(2024, 1, 16)"]),
        ("nap()", ["clock.now == datetime(2024, 1, 15, 13, 0, tzinfo=timezone.utc)", "patches time.sleep"]),
        ("new_id()", ["result == '00000000-0000-0000-0000-000000000001'", "patches uuid.uuid4"]),
        ("roll()", ["uses random"]),
        ("fee(1)", ["no uses random"]),
        ("variable('MODE')", ["result is None", "unset MODE"]),
        ("monkeypatch.setenv('MODE', 'a'); variable('MODE')", ["result == 'a'"]),
        ("variable('SERVICE_TOKEN')", ["blocked: depends on the environment variable SERVICE_TOKEN"]),
        ("first_argument()", ["blocked: depends on the command line"]),
        ("monkeypatch.setattr('sys.argv', ['a', 'b']); first_argument()", ["result == ['b']"]),
        ("leak()", ["blocked: leaves subject.SEEN changed"]),
        ("save(tmp_path / 'a.txt')", ["read_text((tmp_path / 'a.txt')) == 'saved'"]),
        ("save(Path('a.txt'))", ["blocked: writes outside a temporary folder"]),
        ("stamp()", ["result is False", "redirects temporary_stamp_file"]),
        ("at_home()", ["result is False", "redirects temporary_home"]),
        ("in_temp()", ["returned", "redirects own_temp_folder"]),
        ("run_loop()", ["result == 2", "redirects own_event_loop"]),
        ("in_order(['a', 'b'])", ["returned", "no result =="]),
        ("save(tmp_path / 'a.log'); save(tmp_path / 'b.log'); first_file(tmp_path)", ["returned", "no result =="]),
    ],
)
def test_observations(worker, case, expected):
    worker.check(case, *expected)


def test_a_check_says_whether_the_act_changed_it(worker):
    checks = worker.observe("counter = Counter(); counter.add()")["detail"]["checks"]
    changed = {show.check(check): check["changed"] for check in checks}
    assert (changed["counter.count == 1"], changed["counter.name == 'a'"]) == (True, False)


@pytest.mark.parametrize(
    ("weight", "depth", "expected"),
    [(1, "search", [2, 5, 6]), (10, "search", [1, 2, 5, 6]), (11, "search", [0, 2, 3, 4]), (11, "every_mutant", None)],
)
def test_kills(worker, weight, depth, expected):
    """The mutants of `fee` are `> 11`, `>=`, `not`, and two for each `return`."""
    detail = worker.observe(f"fee({weight})", mutants=list(range(7)), depth=depth)["detail"]
    assert (detail and [kill["mutant"] for kill in detail["kills"]]) == expected


def test_goals_and_operands(worker):
    sites = range(len(worker.catalog["sites"]))
    seen = worker.observe("fee(10)", sites)
    assert [worker.catalog["goals"][goal]["label"] for goal in seen["goals"]] == [
        None,
        "weight_at_most_10",
        "weight_is_10",
        None,
    ]
    assert seen["operands"] == [{"site": 0, "subject": {"int": 10}, "other": {"equal": {"int": 10}}}]
    first, second = (worker.observe("is_ticket('a')", sites)["operands"][0]["other"]["pattern"] for _ in range(2))
    assert (first["tree"], second["tree"]) == ({"sequence": [{"one_of": "T"}, {"one_of": "12"}]}, None)


def test_a_case_past_the_deadline_is_not_run(worker):
    worker.order([worker.request("crash()")], seconds=-1)
    assert worker.receive() == {"seen": {}}


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("crash()", ["returned", "died"]),
        ("start_thread()", ["returned", "blocked: leaves a thread running", "replaced"]),
    ],
)
def test_a_case_that_ruins_the_process_costs_no_other_case(worker, case, expected):
    worker.order([worker.request(each) for each in ("fee(1)", case, "fee(1)")])
    messages = [worker.receive() for _ in expected]
    assert [show.outcome(each["seen"]["outcome"]) if "seen" in each else [*each][0] for each in messages] == expected
    worker.check("fee(11)", "result == 5")


OUTBOUND = """
    import json, smtplib, subprocess, sys
    from email.message import EmailMessage
    from urllib.error import URLError
    from urllib.request import urlopen

    def temperature():
        try:
            with urlopen("http://ADDRESS/") as response:
                return json.loads(response.read())["degrees"]
        except URLError:
            return "unknown"

    def version():
        return subprocess.run([sys.executable, "-V"], capture_output=True, text=True).stdout.strip()

    def welcome(email):
        message = EmailMessage()
        message["To"], message["Subject"] = email, "Welcome"
        with smtplib.SMTP("ADDRESS") as server:
            server.send_message(message)

    def notify(callback, times):
        for number in range(times):
            callback(number, loud=True)
"""
FAKE = "fake = S['unittest.mock:MagicMock']()"


@pytest.fixture(scope="module")
def outbound(start_worker):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield start_worker(OUTBOUND.replace("ADDRESS", f"127.0.0.1:{listener.getsockname()[1]}"))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_calls_to_the_outside_get_fakes_where_they_are_looked_up(outbound):
    fakes = [each["form"]["fake"] for each in outbound.catalog["operations"] if "fake" in each["form"]]
    assert {fake["patch"]: fake["stubs"] for fake in fakes if fake["patch"]} == {
        "subject.urlopen": ["side_effect", "return_value.__enter__.return_value.read.return_value"],
        "subprocess.run": ["return_value.stdout"],
        "smtplib.SMTP": [],
    }


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("temperature()", ["blocked: uses the network"]),
        ("version()", ["blocked: starts another program"]),
        (f"{FAKE}; monkeypatch.setattr('subprocess.run', fake); version()", ["unfit"]),
        (
            f"{FAKE}; fake.return_value.stdout = 'a '; monkeypatch.setattr('subprocess.run', fake); version()",
            ["result == 'a'"],
        ),
        (
            f"{FAKE}; fake.side_effect = URLError(''); monkeypatch.setattr('subject.urlopen', fake); temperature()",
            ["result == 'unknown'"],
        ),
        (
            f"{FAKE}; monkeypatch.setattr('smtplib.SMTP', fake); welcome('ada')",
            ["fake.return_value.__enter__.return_value.send_message.call_args.args[0]['Subject'] == 'Welcome'"],
        ),
        (f"{FAKE}; notify(fake, 0)", ["fake.assert_not_called()"]),
        (f"{FAKE}; notify(fake, 1)", ["fake.assert_called_once_with(0, loud=True)"]),
        (f"{FAKE}; notify(fake, 2)", ["fake.call_args_list == [call(0, loud=True), call(1, loud=True)]"]),
        (f"{FAKE}; notify(fake, 9)", ["fake.call_count == 9", "fake.call_args.args[0] == 8"]),
    ],
)
def test_observations_with_fakes(outbound, case, expected):
    outbound.check(case, *expected)
