"""pydantic-settings: a settings object is read from variables that the test sets, and from no others."""

from __future__ import annotations

from typing import Any

from testcraft_runtime.protocol import Field, Param, Template, Type
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.annotations import options_of, union
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.recipes import Recipe
from testcraft_runtime.worker.recipes.pydantic import Declared, add_model, field_type, is_settings
from testcraft_runtime.worker.related import Function

_SET_VARIABLES = """
    def {name}(monkeypatch, variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value if isinstance(value, str) else {json@dumps}(value))
"""
_CLEAN_ENVIRONMENT = '''
    @pytest.fixture(autouse=True)
    def {name}(monkeypatch):
        """Keeps this machine's own settings out of the tests."""
        for name in {variables}:
            monkeypatch.delenv(name, raising=False)
    {lines}'''


class PydanticSettings(Recipe):
    """For the settings classes that the target defines or builds. One that it is only given is built as any model."""

    def add_entry_points(self) -> None:
        builder = self.builder
        kinds = list(dict.fromkeys(value for value in vars(builder.module).values() if is_settings(builder, value)))
        if not kinds:
            return
        names: list[str] = []
        lines: list[object] = []
        for kind in kinds:
            names += [variable["name"] for variable in self._variables(kind)]
            if kind.model_config.get("env_file"):
                config = builder.literals.symbol_of_known(kind), Code('.model_config, "env_file", None)\n')
                lines += [Code("    monkeypatch.setitem("), *config]
            self._add_preparation(kind)
        clears: list[object] = []
        for name, value in vars(builder.module).items():
            source = builder.source_of(value) if type(value).__name__ == "_lru_cache_wrapper" else None
            if source and any(_builds(source, kind) for kind in kinds):
                clears += [Code("    "), {"module": builder.module.__name__, "path": name}, Code(".cache_clear()\n")]
        lines += [clears, Code("    yield\n"), clears] if clears else []
        listed = [Code("[\n"), [[Code("        "), name, Code(",\n")] for name in dict.fromkeys(names)], Code("    ]")]
        fixture = builder.helpers.define_name("clean_environment", _CLEAN_ENVIRONMENT, variables=listed, lines=lines)
        builder.standing_fixtures.append(fixture)

    def _add_preparation(self, kind: Any) -> None:
        params: list[Param] = []
        operation = self.builder.add("set_variables", {"template": self._setter(kind, params)}, params, returns="none")
        self.builder.prepare(operation, lambda function: _builds(function, kind))

    def add_builders(self, kind: Any) -> bool:
        if not is_settings(self.builder, kind):
            return False
        params: list[Param] = []
        call = templates.call(templates.value({"name": self.builder.literals.symbol_of_known(kind)}))
        add_model(self.builder, kind, {"template": {"after": (self._setter(kind, params), call)}}, params)
        return True

    def _setter(self, kind: Any, params: list[Param]) -> Template:
        helper = self.builder.helpers.define_name("set_variables", _SET_VARIABLES)
        variables = templates.given(params, templates.param("variables", {"record": self._variables(kind)}))
        return templates.call_of("", helper, templates.value({"variable": "monkeypatch"}), variables)

    def _variables(self, kind: Any) -> list[Field]:
        config, found = kind.model_config, []
        for name, field in kind.model_fields.items():
            aliases = getattr(field.validation_alias, "choices", [field.validation_alias])
            variable = next((alias for alias in aliases if isinstance(alias, str)), config.get("env_prefix", "") + name)
            given = field_type(self.builder, Declared.of(name, field), as_json=True)
            # No variable spells None.
            options: list[Type] = [option for option in options_of(given) if option != "none"]
            variable = variable if config.get("case_sensitive") else variable.upper()
            found.append(templates.field(variable, union(options), required=field.is_required()))
        return found


def _builds(function: Function, kind: type) -> bool:
    return any(function.resolve(call.func) is kind for call in function.calls)
