"""Values that a person would put in a column or a field, by its name and kind."""

from __future__ import annotations

import datetime
import decimal
import re
import uuid
from collections.abc import Iterable
from typing import Any, Literal

from testcraft_runtime.mutation.labels import snake

Kind = Literal[
    "str", "email", "url", "slug", "ip", "bool", "int", "float", "decimal", "date", "datetime", "aware_datetime",
    "time", "duration", "uuid", "bytes", "json", "file", "image", "other",
]  # fmt: skip

# The engine's own samples for a password are the same, so a field and a row agree by default.
PASSWORD, NEW_PASSWORD = "not-a-secret", "another-phrase"
# Rows take the first samples, so an input that takes this one is new to the database.
UNUSED = 3
# No test database has that many rows.
MISSING_ID = 999

_TEXTS: list[tuple[str, tuple[str, ...]]] = [
    (r"new_pass(word)?\d?", (NEW_PASSWORD,)),
    (r"pass(word|wd|phrase)?\d?|password_\w+", (PASSWORD,)),
    (r"e?mails?(_\w+)?|recipients?", ("ada@example.com", "bob@example.com", "cleo@example.com", "dan@example.com")),
    (r"user_?name|login|handle|nick(name)?|user|author", ("ada", "bob", "cleo", "dan")),
    (r"(first|given|full|display)_name", ("Ada", "Bob", "Cleo", "Dan")),
    (r"(last|family)_name|surname", ("Lovelace", "Stone", "Marsh", "Reed")),
    (r"next|goto|return_(url|to)|redirect(_to|_url)?|referr?er|path", ("/about/", "/help/")),
    (r"ur[li]|link|website|homepage", tuple(f"https://example.com/{page}" for page in ("docs", "blog", "news", "faq"))),
    (r"domain|host(name)?", ("example.com", "example.org", "example.net", "www.example.com")),
    (r"ip(_address)?", ("192.0.2.1", "192.0.2.2", "192.0.2.3", "192.0.2.4")),
    (r"phone(_number)?|mobile", ("+12025550100", "+12025550101", "+12025550102", "+12025550103")),
    (r"colou?r", ("#336699", "#993366", "#669933", "#996633")),
    (r"version", ("1.2", "1.3", "2.0", "2.1")),
    (r"dir|directory|folder", ("/data/notes", "/data/plans", "/data/lists", "/data/trips")),
    (r"file_?name", ("notes.txt", "report.txt", "plan.txt", "list.txt")),
    (r"(mime|content|media)_?type", ("text/plain", "text/csv")),
    (r"role", ("user", "admin", "editor", "viewer")),
    (r"type|kind|category", ("home", "work", "shop", "trip")),
    (r"isbn(_?1[03])?", ("9780000000002", "9780000000019", "9780000000026", "9780000000033")),
    (r"sku|barcode|reference", ("A-100", "B-200", "C-300", "D-400")),
    (r"street|address(_line)?_?\d?", ("1 Main Street", "2 Park Road", "3 Mill Lane", "4 High Street")),
    (r"city|town|location|place", ("Berlin", "Paris", "Lisbon", "Oslo")),
    (r"(zip|post(al)?)(_?code)?", ("10115", "75001", "11000", "01500")),
    (r"bio(graphy)?|about(_me)?", ("Likes maths", "Plays chess", "Grows roses", "Reads a lot")),
    (r"company|organi[sz]ation|publisher|brand|vendor", ("Acme", "Example Ltd", "Northwind", "Contoso")),
    (r"image|photo|picture|avatar|logo|cover", ("photo.png", "cover.png", "logo.png", "map.png")),
    (r"status|state", ("active", "closed", "draft", "done")),
    (r"currency", ("EUR", "EUR", "USD", "EUR")),
    (r"time_?zone|tz", ("UTC", "Europe/Paris")),
    (r"lang(uage)?|locale", ("en", "fr")),
    (r"country", ("DE", "FR")),
    (r"slug|id|code|key|token|identifier", ("groceries", "travel", "garden", "books")),
    (r"name|title|subject|label|tags?|q|query|search|term", ("Groceries", "Travel", "Garden", "Books")),
]
# By a part of the name of a field's class, in any library of models, forms or schemas.
_KINDS: list[tuple[str, Kind]] = [
    ("Boolean", "bool"), ("Email", "email"), ("URL", "url"), ("Url", "url"), ("Slug", "slug"), ("IPAddress", "ip"),
    ("Float", "float"), ("Decimal", "decimal"), ("Integer", "int"), ("DateTime", "datetime"), ("Date", "date"),
    ("TimeField", "time"), ("Duration", "duration"), ("UUID", "uuid"), ("Binary", "bytes"), ("JSON", "json"),
    ("Dict", "json"), ("Image", "image"), ("FileField", "file"), ("Char", "str"), ("Text", "str"),
]  # fmt: skip
_SENTENCES = ("Buy milk", "Call the bank", "Water the plants", "Return the books")
_IS_AN_END = re.compile(r"(^|_)(end|ends|ended|until|to|stop|finish(ed)?)(_|$)")
_IS_A_DEADLINE = re.compile(r"expir|deadline|due")
_PARTS_OF_A_DATE = {"year": 2024, "month": 1, "day": 10, "week": 2, "page": 1}


def of(name: str, kind: Kind, longest: int | None = None) -> list[Any]:
    """Different values, the most ordinary first."""
    name = snake(name)
    if kind in ("str", "email", "url", "slug", "ip"):
        return [text[:longest].strip() for text in _texts(name if kind == "str" else kind)]
    # The clock is frozen some days after these.
    year, hour = 2100 if _IS_A_DEADLINE.search(name) else 2024, 10 if _IS_AN_END.search(name) else 9
    moments = [datetime.datetime(year, 1, day, hour) for day in (10, 11, 12, 13)]
    samples: dict[str, list[Any]] = {
        "bool": [True, False],
        "int": [_PARTS_OF_A_DATE[name]] if name in _PARTS_OF_A_DATE else [3, 5, 8, 2],
        "float": [12.5, 4.0, 30.0, 7.5],
        "decimal": [decimal.Decimal(digits) for digits in ("2.50", "4.00", "9.90", "7.50")],
        "date": [moment.date() for moment in moments],
        "datetime": moments,
        "aware_datetime": [moment.replace(tzinfo=datetime.timezone.utc) for moment in moments],
        "time": [datetime.time(hour, minute) for minute in (0, 15, 30, 45)],
        "duration": [datetime.timedelta(minutes=minutes) for minutes in (30, 45, 90, 20)],
        "uuid": [uuid.UUID(f"12345678-1234-5678-1234-56781234567{digit}") for digit in (8, 1, 2, 3)],
        "bytes": [b"hello"],
        "json": [{"color": "red"}],
        "file": ["notes.txt"],
        "image": ["photo.gif"],
    }
    return samples.get(kind, [])


def kind_named(classes: Iterable[str], otherwise: Kind = "str") -> Kind:
    """For a field with classes of these names, the nearest first."""
    return next((kind for name in classes for part, kind in _KINDS if part in name), otherwise)


def unused(name: str, kind: Kind, longest: int | None = None) -> Any:
    """A value that no row is likely to hold, or None."""
    found = of(name, kind, longest)
    return found[UNUSED if len(found) > UNUSED else 0] if found else None


def has_own_texts(name: str) -> bool:
    """Whether the name says what kind of text belongs there."""
    return _texts(snake(name)) is not _SENTENCES


def is_about_people(table: str) -> bool:
    return (
        re.search(r"(user|author|customer|person|member|employee|student|contact|patient)s?$", snake(table)) is not None
    )


def names_an_id(name: str) -> bool:
    return re.fullmatch(r"(.*_)?(id|pk)s?", snake(name)) is not None


def for_text_input(name: str) -> list[Any]:
    """For a part of a URL or a key of a request, of which only the name is known."""
    words = snake(name).split("_")
    if names_an_id(name):
        return [MISSING_ID, *_texts(name)]
    if words[-1] in _PARTS_OF_A_DATE:
        return [_PARTS_OF_A_DATE[words[-1]], f"{_PARTS_OF_A_DATE[words[-1]]:02}"]
    if not {"count", "limit", "size", "offset", "number", "amount", "quantity", "days", "min", "max"}.isdisjoint(words):
        return [2]
    return ["2024-01-10"] if {"date", "since", "day"}.intersection(words) else list(_texts(snake(name)))


def _texts(name: str) -> tuple[str, ...]:
    return next((texts for pattern, texts in _TEXTS if re.fullmatch(rf"(\w*_)?({pattern})", name)), _SENTENCES)
