"""Lists the routes of a Django site, each with the code behind it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from testcraft_runtime.worker import routes
from testcraft_runtime.worker.recipes import library

_GROUP = re.compile(r"\(\?P<(\w+)>((?:\\.|\[[^\]]*\]|\([^()]*\)|[^()])*)\)")


@dataclass
class Url:
    """One entry of the URLconf."""

    path: str  # with `{name}` for each variable part
    patterns: dict[str, str]
    name: str | None  # with its namespaces
    callback: Any

    @property
    def owner(self) -> Any:
        """The class of a view, a view set or a page of the admin."""
        admin = getattr(self.callback, "model_admin", None)
        return (
            getattr(self.callback, "cls", None) or getattr(self.callback, "view_class", None) or (admin and type(admin))
        )

    @property
    def is_api(self) -> bool:
        return hasattr(self.callback, "cls")

    def handlers(self) -> dict[str, list[Any]]:
        """For each method that it may serve, the functions that handle it."""
        if hasattr(self.callback, "model_admin") or self.owner is None:
            return dict.fromkeys(routes.METHODS, routes.functions_behind(self.callback))
        names = getattr(self.callback, "actions", None) or {method.lower(): method.lower() for method in routes.METHODS}
        allowed = [method for method in routes.METHODS if method.lower() in self.owner.http_method_names]
        found = {method: getattr(self.owner, names.get(method.lower(), ""), None) for method in allowed}
        # Django's editing views take these as another way to post.
        is_alias = [
            method for method in ("PUT", "DELETE") if getattr(found.get(method), "__module__", "").startswith("django.")
        ]
        return {
            method: routes.functions_behind(each) for method, each in found.items() if each and method not in is_alias
        }


def listed() -> list[Url]:
    return list(_urls_in(library("django.urls").get_resolver(), "", []))


def _urls_in(resolver: Any, prefix: str, namespaces: list[str]) -> Iterator[Url]:
    for entry in resolver.url_patterns:
        regex = prefix + entry.pattern.regex.pattern.removeprefix("^")
        if hasattr(entry, "url_patterns"):
            yield from _urls_in(entry, regex, [*namespaces, *filter(None, [entry.namespace])])
            continue
        form, names = library("django.utils.regex_helper").normalize(regex)[0]
        if "format" not in names:  # the REST framework lists each route again with a suffix
            path = "/" + re.sub(r"%\((\w+)\)s", r"{\1}", form)
            name = ":".join([*namespaces, entry.name]) if entry.name else None
            yield Url(path, dict(_GROUP.findall(regex)), name, entry.callback)
