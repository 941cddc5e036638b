"""Lists what a test could assert of an HTTP response, whatever framework made it."""

from __future__ import annotations

import re
from typing import Any

from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.protocol import Response
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.checks import ObservedValue, Rank, containing
from testcraft_runtime.worker.related import source_of

_ROUTINE_HEADERS = {
    "allow", "cache-control", "content-language", "content-length", "content-security-policy", "content-type",
    "cross-origin-opener-policy", "date", "expires", "permissions-policy", "referrer-policy", "server", "set-cookie",
    "vary", "x-content-type-options", "x-frame-options", "x-xss-protection",
}  # fmt: skip
_BAD_REQUEST, _INVALID_INPUT = 400, 422
_REFUSALS = {
    _BAD_REQUEST: "is_rejected", 401: "is_unauthorized", 403: "is_forbidden", 404: "is_not_found",
    405: "is_not_allowed", 409: "reports_a_conflict", _INVALID_INPUT: "rejects_invalid_data",
}  # fmt: skip
_SIGN_IN_PAGE = re.compile(r"^[^?]*(log|sign)[-_]?in")
_LONGEST_SNIPPET = 120
_MAX_WORDINGS = 14
_MAX_ROWS = 6
_ESSENTIAL_ITEMS = 2
_LONGEST_JSON, _LONGEST_TEXT = 100_000, 200


def described(response: Any) -> Response | None:
    """For the specification to judge."""
    if not isinstance(getattr(response, "status_code", None), int):
        return None
    media_type = str(response.headers.get("Content-Type", ""))
    is_whole = not getattr(response, "streaming", False) and not getattr(response, "direct_passthrough", False)
    content = (response.content if hasattr(response, "content") else response.data) if is_whole else b""
    limit = _LONGEST_JSON if "json" in media_type else _LONGEST_TEXT
    text, is_cut_short = content[:limit].decode("utf-8", "replace"), not is_whole or len(content) > limit
    return {"status": response.status_code, "media_type": media_type, "text": text, "is_cut_short": is_cut_short}


def add_checks(
    builder: CatalogBuilder,
    response: ObservedValue,
    json: ObservedValue,
    text: ObservedValue,
    *,
    has_context: bool = False,
) -> None:
    """`has_context` says that a test can look at what the page was made from, which is better than its words."""
    status = response.attribute("status_code")
    rank = Rank.REFUSAL if status.value in _REFUSALS.keys() - {_BAD_REQUEST, _INVALID_INPUT} else Rank.STATUS
    is_to_sign_in = status.value // 100 == 3 and _SIGN_IN_PAGE.search(response.value.headers.get("Location", ""))
    usual = {2: "succeeds", 3: "redirects_to_sign_in" if is_to_sign_in else "redirects"}.get(status.value // 100)
    with response.collector.meaning(rank, _REFUSALS.get(status.value) or usual or f"returns_{status.value}"):
        status.visit(essential=True)
    if status.value == _INVALID_INPUT and isinstance(json.value, dict):
        _add_refusal_checks(builder, json)
    elif (
        status.value == _BAD_REQUEST
        and isinstance(json.value, dict)
        and all(type(v) is list for v in json.value.values())
    ):
        add_error_checks(builder, json)
    elif isinstance(json.value, (dict, list)):
        _add_json_checks(builder, json, is_success=status.value < 300)
    elif isinstance(text.value, (str, bytes)) and status.value < 300 and _is_a_page(text.value):
        _add_page_checks(builder, text, has_context)
    elif isinstance(text.value, (str, bytes)) and (status.value < 300 or is_own_wording(builder, text.value)):
        text.visit(essential=bool(text.value) and not has_context)
    _add_header_checks(builder, response.attribute("headers"))


def add_error_checks(builder: CatalogBuilder, errors: ObservedValue) -> None:
    """The fields that are wrong, and the messages that the project words itself."""
    fields = [snake(str(name)) for name in errors.value if "field" not in str(name) and name != "__all__"]
    with errors.collector.meaning(Rank.REFUSAL, f"rejects_{fields[0] if len(fields) == 1 else 'invalid_data'}"):
        errors.through(set).visit(essential=bool(errors.value))
    for name in errors.value if isinstance(errors.value, dict) else ():
        messages = errors.item(name)
        if isinstance(messages.value, list) and any(is_own_wording(builder, str(each)) for each in messages.value):
            messages.visit(essential=True)


def _add_refusal_checks(builder: CatalogBuilder, json: ObservedValue) -> None:
    """Of a validator's answer, only what the project words itself."""
    detail = json.item("detail")
    place = detail.item(0).item("loc") if isinstance(detail.value, list) else detail.missing()
    if place.exists and place.value:
        with json.collector.meaning(Rank.REFUSAL, f"rejects_{snake(str(place.value[-1]))}"):
            place.expect_literal(essential=True)
    else:
        json.view("list").visit()
    message = detail.item(0).item("msg") if isinstance(detail.value, list) else detail
    text = message.value.removeprefix("Value error, ") if isinstance(message.value, str) else ""
    if text and is_own_wording(builder, text) and (written := builder.literals.try_write(text, _LONGEST_SNIPPET)):
        message.expect({"contains": written}, containing(text), essential=True)


def is_own_wording(builder: CatalogBuilder, body: str | bytes) -> bool:
    start = _as_text(body)[:12]
    return "<" not in start and builder.related.mentions(re.escape(start))


def _add_json_checks(builder: CatalogBuilder, json: ObservedValue, *, is_success: bool) -> None:
    is_frameworks = not is_success and isinstance(json.value, dict) and builder.tables.by_op
    if is_frameworks and not any(is_own_wording(builder, str(each)) for each in json.value.values()):
        return
    checks, before = json.collector.checks, len(json.collector.checks)
    json.visit(essential=True)
    # What cannot be written whole starts with its length, which says little of an object.
    if isinstance(json.value, dict) and len(checks) > before + 1:
        del checks[before]
        for check in checks[before : before + _ESSENTIAL_ITEMS]:
            check.is_essential = True


def _add_header_checks(builder: CatalogBuilder, headers: ObservedValue) -> None:
    source = source_of(builder.module).lower()
    names = [name for name, _ in headers.value.items()] if headers.exists else []
    named = [
        name
        for name in names
        if name.lower() not in _ROUTINE_HEADERS or f'"{name.lower()}"' in source.replace("'", '"')
    ]
    for name in [name for name in named if name.lower() not in ("content-length", "date")][:12]:
        headers.item(name).visit(essential=name.lower() == "location")
    written = re.findall(r"""headers\[['"]([\w-]+)['"]\] = """, source_of(builder.module))
    for name in [name for name in dict.fromkeys(written) if headers.exists and name not in headers.value][:6]:
        headers.method("get", name).visit()


def _as_text(body: str | bytes) -> str:
    return body if isinstance(body, str) else body.decode("latin-1")


def _is_a_page(body: str | bytes) -> bool:
    return len(body) > _LONGEST_SNIPPET and "</" in _as_text(body)


def _add_page_checks(builder: CatalogBuilder, page: ObservedValue, has_context: bool) -> None:
    """Its words: the module's own, then the rows', then the template's. Its length and markup change with any edit."""
    whole, source = _as_text(page.value), source_of(builder.module)
    found = [text.strip() for text in re.findall(r">([^<>{}]*[A-Za-z][^<>{}]*)</", whole)]
    headings = [text.strip() for text in re.findall(r"<(?:h[1-3]|legend)\b[^>]*>([^<>{}]*[A-Za-z][^<>{}]*)</", whole)]
    texts = [text for text in dict.fromkeys([*headings[::-1], *found]) if "\n" not in text]
    own = [text for text in texts if any(quote + text + quote in source for quote in "'\"")]
    references = builder.literals.references
    of_rows = references.titles()[:_MAX_ROWS] if references and not has_context else []
    shown = [*own, *(title for title in of_rows if title in whole), *([] if has_context else texts)]
    for text in list(dict.fromkeys(shown))[:_MAX_WORDINGS]:
        part = text if isinstance(page.value, str) else text.encode("latin-1")
        written = builder.literals.try_write(part, _LONGEST_SNIPPET)
        if written and not builder.literals.has_reference:
            page.expect({"contains": written}, containing(part), essential=text == shown[0] and not has_context)
    for title in (title for title in of_rows if title not in whole and isinstance(page.value, str)):
        page.method_of_literals("count", title).visit()
