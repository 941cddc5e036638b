"""requests: in a project that has `responses`, that library answers the calls, and not a mock."""

from __future__ import annotations

import re

from testcraft_runtime.protocol import Type
from testcraft_runtime.worker import outbound, templates
from testcraft_runtime.worker.checks import CheckCollector
from testcraft_runtime.worker.recipes import Recipe
from testcraft_runtime.worker.related import Function

_FIXTURE = """
    @pytest.fixture
    def {name}():
        with {responses@RequestsMock}(assert_all_requests_are_fired=False) as mock:
            yield mock
"""
_ANY_URL = templates.call_of("re", "compile", templates.text(".*"))
_MAX_CALLS = 3


class Requests(Recipe):
    """Registers one answer for each verb that the code uses, and checks what was sent."""

    _fixture = ""

    def add_entry_points(self) -> None:
        builder = self.builder
        verbs = [verb for verb in outbound.HTTP_VERBS if any(_sends(each, verb) for each in builder.related.reached)]
        # An application's tests refuse every call that they do not fake, and `request` may use any verb.
        if not verbs or "request" in verbs or builder.is_application or not builder.files.depends_on("responses"):
            return
        self._fixture = builder.helpers.define_name("http", _FIXTURE)
        builder.intercepted.add("requests")
        for verb in verbs:
            self._add_answer(verb)

    def _add_answer(self, verb: str) -> None:
        builder = self.builder
        params = [templates.param("status", outbound.statuses(builder), required=False)]
        keywords = {"status": templates.argument(0)}
        if builder.related.calls_of("json"):
            keywords["json"] = templates.given(params, templates.usual("json", outbound.json_body(builder)))
        failures: Type = {"one_of": builder.errors(builder.related.caught_around(verb))}
        bodies: list[Type] = ["str", failures] if failures != {"one_of": []} else ["str"]
        keywords["body"] = templates.given(params, templates.param("body", {"union": bodies}, required=False))
        call = templates.method(templates.value({"variable": self._fixture}), verb, _ANY_URL, **keywords)
        operation = builder.add(verb, {"template": call}, params, returns="none")
        builder.prepare(operation, lambda function: _sends(function, verb))

    def add_effect_checks(self, collector: CheckCollector) -> None:
        if self._fixture in collector.names:
            calls = collector.at(self._fixture).attribute("calls")
            calls.view("len").visit()
            for index in range(min(len(calls.value), _MAX_CALLS)):
                request = calls.item(index).attribute("request")
                request.attribute("url").expect_literal(essential=True)
                if request.value.body:
                    request.attribute("body").expect_literal(essential=True)


def _sends(function: Function, verb: str) -> bool:
    uses_library = re.search(rf"(requests|[sS]ession\w*(\(\))?)\.{verb}\(", function.source)
    return uses_library is not None and "requests" in vars(function.module)
