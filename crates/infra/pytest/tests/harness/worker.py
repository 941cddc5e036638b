"""Plays the engine's part against a real worker process. Every message is checked against the protocol."""

import ast
import json
import re
import socket

from harness import show
from harness.schema import assert_conforms
from harness.scratch import SECONDS_TO_WAIT
from testcraft_runtime import protocol


class Connection:
    """A process, and the socket that leads to it."""

    def __init__(self, scratch, job, variables=()):
        self.scratch = scratch
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.settimeout(SECONDS_TO_WAIT)
            self._process = scratch.start(scratch.write_job(**job), variables, theirs)
            self._channel = ours.makefile("rw", encoding="utf-8")

    def assign(self, **job):
        self.scratch.report.write_text("")
        self.scratch.write_job(**job)
        print("next job", file=self._channel, flush=True)

    def close(self):
        self._channel.close()
        self._process.wait(SECONDS_TO_WAIT)

    def _send(self, message, kind):
        assert_conforms(message, kind)
        print(json.dumps(message), file=self._channel, flush=True)

    def receive(self):
        """None once the process has ended."""
        if not (line := self._channel.readline()):
            return None
        message = json.loads(line)
        assert_conforms(message, protocol.Message)
        return message


class Worker(Connection):
    def __init__(self, scratch, module, variables, job=()):
        self._job = dict(job)
        (scratch.copy / "test_placeholder.py").write_text("def test_placeholder():\n    pass\n")
        super().__init__(scratch, self._job_for(module), variables)
        self._greet(module)

    def _job_for(self, module):
        target, packages = module.replace(".", "/") + ".py", [module.partition(".")[0]]
        return {"files": ["test_placeholder.py"], "task": "serve", "target": target, "packages": packages, **self._job}

    def _greet(self, module):
        self._module = module
        self._send({"module": module, "api": None, "examples": []}, protocol.Greeting)
        self.first_message = self.receive()
        assert self.first_message, "the worker has ended"

    def next_module(self, module):
        print(file=self._channel, flush=True)
        assert "idle" in self.receive()
        self.assign(**self._job_for(module))
        self._greet(module)
        return self.first_message

    @property
    def catalog(self):
        return self.first_message["ready"]["catalog"]

    @property
    def operations(self):
        classes = [kind["name"] for kind in self.catalog["classes"]]
        return [show.operation(operation, classes) for operation in self.catalog["operations"]]

    def operation(self, name):
        return next(operation for operation in self.catalog["operations"] if operation["name"] == name)

    def helper(self, name):
        return show.helper(next(helper for helper in self.catalog["helpers"] if helper["name"] == name))

    def request(self, case, **fields):
        """The last statement of `case` is the act. It sees the module's names, and asks for the fixtures it names."""
        *setup, act = statements = ast.parse(case).body
        stored = [node for statement in statements for node in ast.walk(statement) if isinstance(node, ast.Name)]
        makers = [each["form"]["fixture"] for each in self.catalog["operations"] if "fixture" in each["form"]]
        fixtures = [
            name
            for name in dict.fromkeys([*self.catalog["fixtures"], *makers])
            if re.search(rf"(?<![\w.]){name}\b(?! =)", case)
        ]
        roots = [*fixtures, *dict.fromkeys(node.id for node in stored if isinstance(node.ctx, ast.Store))]
        has_result = isinstance(act, ast.Expr)
        return {
            "setup": "\n".join([f"from {self._module} import *", *map(ast.unparse, setup)]),
            "act": f"result = D('result', {ast.unparse(act)})" if has_result else ast.unparse(act),
            "constants": [], "result": "result" if has_result else None, "roots": roots + ["result"] * has_result,
            "fixtures": [*self.catalog["standing_fixtures"], *fixtures], "tests_setup": False, "mutants": [],
            "calls": [], "depth": "checks", **fields,
        }  # fmt: skip

    def order(self, requests, wanted=(), seconds=None):
        self._send({"cases": requests, "wanted": list(wanted), "seconds": seconds}, protocol.Order)

    def observe(self, case, wanted=(), **fields):
        self.order([self.request(case, **fields)], wanted)
        return self.receive()["seen"]

    def search(self, case, *operations, constants=()):
        """As the search runs a case. Its statements are calls of the operations with these names."""
        names = [operation["name"] for operation in self.catalog["operations"]]
        calls = [[step, names.index(name)] for step, name in enumerate(operations)]
        return self.observe(case, calls=calls, depth="search", constants=list(constants))

    def repairs(self, case, *operations, constants=()):
        seen = self.search(case, *operations, constants=constants)
        return [each["reason"] for each in seen["suggestions"] if each["aim"] == "repair"]

    def facts(self, case, **fields):
        facts = show.facts(self.observe(case, **fields))
        # The first run of a case may pass the worker's half second on a busy machine, as a library warms up.
        return show.facts(self.observe(case, **fields)) if facts == ["hang"] else facts

    def check(self, case, *expected):
        """Each expectation is one of the case's facts. One that starts with `no ` is text that none of them holds."""
        facts = self.facts(case)
        for fact in expected:
            if fact.startswith("no "):
                assert not [found for found in facts if fact.removeprefix("no ") in found], facts
            else:
                assert fact in facts, facts
