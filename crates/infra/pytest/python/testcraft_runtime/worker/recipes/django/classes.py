"""Tells Django's classes apart, without importing a part of it that the project does not use."""

from __future__ import annotations

import sys
from typing import Any


def is_a(kind: object, module: str, name: str) -> bool:
    return isinstance(kind, type) and getattr(sys.modules.get(module), name, None) in kind.__mro__


def is_model(kind: object) -> bool:
    return is_a(kind, "django.db.models", "Model")


def is_concrete(kind: Any) -> bool:
    return is_model(kind) and hasattr(kind, "_meta") and not kind._meta.abstract


def is_form(kind: object) -> bool:
    return is_a(kind, "django.forms", "BaseForm")


def is_serializer(kind: object) -> bool:
    return is_a(kind, "rest_framework.serializers", "Serializer")
