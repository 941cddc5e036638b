"""Describes Django's models as tables, and reads their rows back."""

from __future__ import annotations

import functools
import re
from typing import Any

from testcraft_runtime.protocol import Form, Param, Template, Value
from testcraft_runtime.row_ids import FIRST_ID
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.application import samples
from testcraft_runtime.worker.application.suggestions import derived
from testcraft_runtime.worker.application.tables import MAX_TABLES, Column, Database, Row, Table
from testcraft_runtime.worker.application.trace import Trace
from testcraft_runtime.worker.builder import CatalogBuilder, Operation
from testcraft_runtime.worker.checks import CheckCollector, ObservedValue
from testcraft_runtime.worker.recipes import library
from testcraft_runtime.worker.recipes.django import content_types
from testcraft_runtime.worker.recipes.django.classes import is_a, is_concrete, is_model
from testcraft_runtime.worker.related import source_of
from testcraft_runtime.worker.sources import plain_function

_UPDATED = """
    def {name}(row, **fields):
        for name, value in fields.items():
            setattr(row, name, value)
        row.save()
        return row
"""
_BOOKKEEPING = ("auth.permission", "contenttypes.contenttype", "sessions.session", "admin.logentry")
_CHANGES = ("pre_save", "post_save", "pre_delete", "post_delete")
_MAX_SETTERS = 8


def kind_of(field: object) -> samples.Kind:
    return samples.kind_named((base.__name__ for base in type(field).__mro__), "other")


class Models(Database):
    """The project's models, those nearest to the module first."""

    is_global = True

    def __init__(self, builder: CatalogBuilder) -> None:
        self._builder = builder
        self._receivers: list[Any] = []

    @property
    def are_used(self) -> bool:
        related = self._builder.related
        is_named = any(is_model(value) for module in related.modules for value in vars(module).values())
        return is_named or related.mentions(r"get_user_model|\.objects\b|\buser\.\w|get_model\(")

    def add_tables(self) -> None:
        models = self._relevant()
        for model in models:
            self._add_table(model, models)
        for field in (field for model in models for field in model._meta.local_many_to_many):
            if field.related_model in models and field.remote_field.through._meta.auto_created:
                self._add_link(field)

    def _relevant(self) -> list[Any]:
        builder, installed = self._builder, library("django.apps").apps.get_models()
        usable = [each for each in installed if each._meta.label_lower not in _BOOKKEEPING and each._meta.managed]
        usable = [model for model in usable if builder.literals.symbol(model)]
        found = [value for module in builder.related.modules for value in vars(module).values() if is_concrete(value)]
        found += [model for model in usable if is_a(model, "django.contrib.auth.base_user", "AbstractBaseUser")]
        found += [content_types.usual_target()] if builder.related.mentions("GenericForeignKey|ContentType") else []
        found += [
            model for model in usable if builder.literals.is_own(model) or model.__name__ in builder.related.source
        ]
        ordered: list[Any] = []
        for model in (model for model in found if model in usable and len(ordered) < MAX_TABLES):
            pending = [model]
            for each in pending:
                ordered += [each] * (each not in ordered)
                targets = [field.related_model for field in [*each._meta.fields, *each._meta.many_to_many]]
                pending += [
                    each for each in dict.fromkeys(targets) if each in usable and each not in [*ordered, *pending]
                ]
        return ordered

    def _add_table(self, model: Any, models: list[Any]) -> None:
        fields = [field for field in model._meta.fields if not getattr(field.remote_field, "parent_link", False)]
        columns = [self._column(field) for field in fields]
        for field in (field for field in model._meta.many_to_many if field.related_model in models):
            columns.append(Column(field.name, field.name, target=field.related_model, is_many=True, is_settable=False))
        key = next(column for column, field in zip(columns, fields) if field.primary_key)
        for link in (each for each in model._meta.private_fields if hasattr(each, "fk_field")):
            target = content_types.usual_target()
            is_required = not model._meta.get_field(link.ct_field).null
            columns = [each for each in columns if each.name not in (link.ct_field, link.fk_field)]
            columns.append(Column(link.name, link.fk_field, target=target, is_required=is_required))
        table = Table(model, self, columns, key)
        for column in (column for column in columns if column.target and column.target not in models):
            column.is_settable = False
        spell = self._spelling(table, fields)
        self._builder.tables.add(table, spell, runs=self._code_run_by(model, "save"))

    def _spelling(self, table: Table, fields: list[Any]) -> Any:
        builder, model = self._builder, table.model
        if link := next(filter(self._comes_with_user, fields), None):
            table.owner = table.column(link.name)
            for column in table.columns:
                column.is_required, column.is_usual = column is table.owner, False
            accessor = link.remote_field.get_accessor_name()
            return lambda given: self.updated({"attribute": (given.pop(link.name), accessor)}, given)
        maker, arguments = self._manager(model, "create"), []
        if is_a(model, "django.contrib.auth.base_user", "AbstractBaseUser"):
            self._describe_user(table)
            maker = self._manager(model, "create_user") if hasattr(model._default_manager, "create_user") else maker
        elif factory := builder.factories.maker_of(model, "create"):
            maker = factory
        elif builder.factories.uses_bakery:
            maker, arguments = templates.symbol("model_bakery", "baker.make"), [self._symbol(model)]
        return lambda given: templates.call(maker, *arguments, **given)

    def updated(self, row: Template, columns: dict[str, Template]) -> Template:
        return templates.call_of("", self._builder.helpers.define_name("updated", _UPDATED), row, **columns)

    def _describe_user(self, table: Table) -> None:
        mentions = self._builder.related.mentions
        for column in table.columns:
            if column.name == "password":
                column.is_required, column.is_usual = False, mentions(r"(?i)password|authenticate\(")
            elif column.name == "email" or column.name in table.model.REQUIRED_FIELDS:
                column.is_usual = column.name != "email" or mentions("(?i)mail")
            column.is_last_resort = column.name == "is_superuser" and not mentions("is_superuser|ModelAdmin")
            column.is_generated |= column.name in ("last_login", "date_joined")

    def _comes_with_user(self, field: Any) -> bool:
        """Whether a signal gives each new user a row with this field."""
        if not field.one_to_one or not is_a(field.related_model, "django.contrib.auth.base_user", "AbstractBaseUser"):
            return False

        def has_one(_: object) -> bool:
            user = field.related_model._default_manager.create(**{field.related_model.USERNAME_FIELD: "ada"})
            return bool(field.model._base_manager.filter(**{field.name: user}).exists())

        return bool(self._builder.attempt_in_case(has_one))

    def _column(self, field: Any) -> Column:
        kind, has_default = kind_of(field), field.has_default() or getattr(field, "has_db_default", bool)()
        # Such a default looks for some row, so it would depend on the order in which a test stores its rows.
        has_default &= not (field.is_relation and callable(field.default) and not field.null)
        is_stamped = getattr(field, "auto_now", False) or getattr(field, "auto_now_add", False)
        is_optional = has_default or field.null or (field.empty_strings_allowed and (field.blank or not field.editable))
        default = field.default if field.has_default() and not callable(field.default) else None
        return Column(
            field.name,
            field.attname,
            "aware_datetime" if kind == "datetime" and library("django.conf").settings.USE_TZ else kind,
            target=field.related_model,
            is_required=not is_optional and not (field.blank and not field.is_relation and kind == "other"),
            is_usual=(not has_default or default == "")
            and field.editable
            and (not field.blank or (field.unique and not field.null))
            and field.related_model is not field.model,
            is_nullable=field.null,
            is_unique=field.unique,
            is_generated=is_stamped
            or getattr(field, "generated", False)
            or (field.primary_key and (has_default or field.db_returning)),
            longest=field.max_length,
            default=default,
            choices=[getattr(choice, "value", choice) for choice, _ in field.flatchoices]
            if not field.is_relation
            else (),
        )

    def _add_link(self, field: Any) -> None:
        through = field.remote_field.through
        ends = [through._meta.get_field(name) for name in (field.m2m_field_name(), field.m2m_reverse_field_name())]
        columns = [Column(end.name, end.attname, target=end.related_model, is_required=True) for end in ends]

        def spell(given: dict[str, Template]) -> Template:
            return templates.method({"attribute": (given[ends[0].name], field.name)}, "add", given[ends[1].name])

        receivers = filter(self._builder.is_in_target, self._receivers_of("m2m_changed", through))
        self._builder.tables.add(Table(through, self, columns), spell, runs=next(receivers, None))

    def _code_run_by(self, model: Any, method: str) -> object:
        """The module's function that saving or deleting a row runs, if any."""
        signals = [name for name in _CHANGES if name.endswith(method)]
        receivers = [each for name in signals for each in self._receivers_of(name, model)]
        return next(filter(self._builder.is_in_target, [getattr(model, method), *receivers]), None)

    def _receivers_of(self, signal: str, sender: type) -> list[Any]:
        found = getattr(library("django.db.models.signals"), signal)._live_receivers(sender)
        receivers = [*found[0], *found[1]] if isinstance(found, tuple) else list(found)
        self._receivers += map(plain_function, receivers)
        return receivers

    def add_changes(self) -> None:
        """Changing, saving and deleting a row, where that runs the module's code."""
        builder, source = self._builder, source_of(self._builder.module)
        for table in (table for table in builder.tables.by_model.values() if table.key):
            runs = {method: self._code_run_by(table.model, method) for method in ("save", "delete")}
            for method, code in runs.items():
                if code and not builder.is_in_target(getattr(table.model, method)):
                    title = f"{table.name}.{method}"
                    builder.add(
                        title, {"method": method}, receiver=table.model, runs=code, is_void=True, changes_state=True
                    )
            named = [
                column
                for column in table.columns
                if column.name in table.params and re.search(rf"[.'\"]{column.name}\b", source)
            ]
            for column in named[:_MAX_SETTERS] if runs["save"] else ():
                if param := builder.tables.param_for(column):
                    value: Param = {**param, "kind": "positional_only", "is_required": True}
                    setter: Form = {"setter": column.name}
                    builder.add(column.name, setter, [value], returns="none", receiver=table.model, changes_state=True)

    def add_builders(self, kind: Any) -> bool:
        builder = self._builder
        table = builder.tables.by_model.get(kind)
        if kind.__name__ == "QuerySet" and is_a(kind, "django.db.models", "QuerySet"):
            for each in [each for each in builder.tables.by_model.values() if each.key][:2]:
                builder.add_maker(
                    f"{each.name}.all", {"template": templates.call(self._manager(each.model, "all"))}, kind
                )
            return True
        if (
            is_concrete(kind)
            and builder.literals.symbol(kind)
            and (not table or kind.__module__ == builder.module.__name__)
        ):
            columns = [self._column(field) for field in kind._meta.fields]
            params = [builder.tables.param_for(column) for column in columns if not column.is_generated]
            builder.add_constructor(kind, [param for param in params if param])
        elif made := self._manager_of_class(kind):
            builder.add_maker(kind.__name__, {"template": made}, kind)
            return True
        return is_model(kind)

    def _manager_of_class(self, kind: type) -> Template | None:
        """A manager or a query set of the project's is reached through its model."""
        for table in (table for table in self._builder.tables.by_model.values() if table.key):
            for manager in table.model._meta.managers:
                spelled: Template = {"attribute": (self._symbol(table.model), manager.name)}
                if kind in type(manager).__mro__ and self._builder.literals.is_own(kind):
                    return spelled
                if kind in manager._queryset_class.__mro__ and self._builder.literals.is_own(kind):
                    return templates.method(spelled, "all")
        return None

    def revise(self, operation: Operation) -> bool:
        """What a model's method hands on to Django is not the project's to test, and a signal calls its receivers."""
        if operation.function is not None and operation.function in self._receivers and not operation.owner:
            return False
        if is_model(operation.owner):
            params = operation.described["params"]
            params[:] = [
                each
                for each in params
                if not each["kind"].startswith("var") and each["name"] not in ("using", "force_insert", "force_update")
            ]
            for param in params:
                param["kind"] = "keyword_only" if not param["is_required"] else param["kind"]
            return self._builder.is_in_target(operation.function)
        return True

    def _symbol(self, model: Any) -> Template:
        return templates.value({"name": self._builder.literals.symbol_of_known(model)})

    def _manager(self, model: Any, method: str) -> Template:
        return {"attribute": ({"attribute": (self._symbol(model), _manager_name(model))}, method)}

    # Reading rows back.

    def values_of(self, stored: Any) -> dict[str, Any]:
        held = vars(stored)
        return {field.attname: held.get(field.attname) for field in stored._meta.concrete_fields}

    def _all(self, collector: CheckCollector, table: Table) -> ObservedValue:
        symbol = self._builder.literals.symbol_of_known(table.model)
        return collector.at(f"{symbol['module']}:{symbol['path']}").attribute(_manager_name(table.model))

    def count(self, collector: CheckCollector, table: Table) -> ObservedValue:
        return self._all(collector, table).method("count")

    def newest(self, collector: CheckCollector, table: Table, count: int) -> ObservedValue | None:
        if count == 1:
            return self._all(collector, table).method("get")
        return self._all(collector, table).method("latest", "pk") if table.model._meta.pk.db_returning else None

    def reloaded(self, collector: CheckCollector, row: Row, trace: Trace) -> ObservedValue:
        return collector.at(row.variable).after(collector.at(row.variable).method("refresh_from_db"))

    def related(self, observed: ObservedValue, column: Column) -> ObservedValue:
        held = observed.attribute(column.name)
        return held.method("all").view("list") if column.is_many else held

    def existing(self, table: Table, key: object) -> Value | None:
        if type(key) is not int or key >= FIRST_ID or not table.model._default_manager.filter(pk=key).exists():
            return None
        if table.model._meta.label_lower == "sites.site":
            return derived(templates.call(self._manager(table.model, "get_current")))
        return None


@functools.cache
def _manager_name(model: Any) -> str:
    """One that hides no rows, if there is such."""
    managers = sorted(model._meta.managers, key=lambda each: (type(each).__name__ != "Manager", each.name != "objects"))
    return str(managers[0].name)
