"""What a real worker makes of code that keeps state, imports optionally, or takes a library's objects."""

import pytest

SUBJECT = """
    import re
    from collections import defaultdict
    from http.cookiejar import Cookie
    from typing import Protocol

    __version__, API_KEY, _cached_zone, SLASHED = "4.17.0", "k-9f8e7d6c5b4a", None, defaultdict(bool)
    try:
        from math import isqrt
    except ImportError:
        isqrt = None

    def root(number: int):
        return isqrt(number) if isqrt else int(number**0.5)

    def zone():
        global _cached_zone
        _cached_zone = _cached_zone or "UTC"
        return _cached_zone

    def is_slashed(scheme: str):
        return SLASHED[scheme]

    def coding(source: bytes):
        return "declared" if re.match(rb"# coding", source) else "none"

    def is_safe(cookie: Cookie):
        return cookie.secure

    def agent():
        return "shop/" + __version__

    def parse(cookie_header: str, **options):
        return cookie_header.split(";"), options.get("strict", False)

    async def sizes(most: int):
        if most < 0:
            raise ValueError("negative")
        yield most

    class Buffer(Protocol):
        def __buffer__(self, flags: int) -> memoryview: ...

    def first_byte(data: Buffer):
        return memoryview(data)[0]

    class Disk:
        files = {}

        def write(self, name: str):
            self.files[name] = ""
"""


@pytest.fixture(scope="module")
def worker(start_worker):
    return start_worker(SUBJECT)


@pytest.mark.parametrize("target", ["subject._cached_zone", "subject.SLASHED", "subject.Disk.files"])
def test_state_that_a_call_changes_is_reset(worker, target):
    assert target in repr(worker.catalog["helpers"])


def test_an_optional_import_can_be_switched_off(worker):
    assert "monkeypatch.setattr('subject.isqrt', None)" in "".join(worker.operations)


def test_a_fake_has_what_the_constructor_stores(worker):
    assert "secure" in worker.operation("Cookie")["form"]["fake"]["stubs"]


def test_a_parameter_gets_the_samples_of_its_format_and_an_option_the_type_of_its_default(worker):
    header, strict = worker.operation("parse")["params"][:2]
    assert {"str": "theme=dark; lang=en"} in header["hints"]
    assert strict["type"] == "bool"


def test_a_buffer_is_bytes(worker):
    assert "function first_byte(data: bytes)" in worker.operations


def test_a_pattern_of_bytes_is_an_operand(worker):
    seen = worker.observe("coding(b'a')", wanted=range(len(worker.catalog["sites"])))
    assert "# coding" in seen["operands"][0]["other"]["pattern"]["source"]


def test_an_async_generator_that_raises_is_still_collected(worker):
    assert worker.observe("sizes(-1)")["detail"]["drives"] == {"result": "collect"}


def test_the_projects_version_is_not_asserted(worker):
    assert "4.17.0" not in repr(worker.observe("agent()", depth="checks")["detail"]["checks"])
