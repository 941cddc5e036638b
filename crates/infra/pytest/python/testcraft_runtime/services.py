"""Names the service behind an address, and says whether the user has let it through."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from testcraft_runtime.job import Job

if TYPE_CHECKING:
    from testcraft_runtime.protocol import Violation

LOOPBACK = (None, "", "localhost", "127.0.0.1", "::1", "0.0.0.0")
# An audit event with a violation, for what the guard cannot see for itself.
UNAVAILABLE = "testcraft.unavailable"
# The fixture of pytest-django that creates and migrates the test database.
DJANGO_DATABASE = "django_db_setup"
_BY_PORT = {
    3306: "MySQL", 5432: "PostgreSQL", 5672: "RabbitMQ", 6379: "Redis", 7700: "Meilisearch", 8108: "Typesense",
    8983: "Solr", 9092: "Kafka", 9200: "Elasticsearch", 11211: "Memcached", 27017: "MongoDB",
}  # fmt: skip
# A driver comes to one of these only once its connection has been approved.
stand_in_sockets: set[str] = set()


class Lacking:
    """What the running fixture or test has been denied, which its own error may not show."""

    cause: Violation | None = None


def is_allowed(job: Job, address: Any) -> bool:
    """Whether `sandbox.allow` covers the address. One without a port asks only about the host's name."""
    if job.allow_network or not isinstance(address, tuple):
        return job.allow_network or (isinstance(address, str) and address in stand_in_sockets)
    host, port = _host(address[0]), _text(address[1])
    is_any_port = port in ("None", "0")
    return any(host == _host(named) and (is_any_port or port == str(number)) for named, number in job.services)


def cut_off(address: Any) -> Violation:
    """Any other address may be private or made up by the engine, so only that of a known service is named."""
    port = _text(address[1]) if isinstance(address, tuple) else ""
    name = _BY_PORT.get(int(port)) if port.isdecimal() else None
    if name is None:
        return {"what": "uses the network", "allow": "network", "place": None}
    return {"what": f"uses the network to reach {name}", "allow": entry_for(address), "place": None}


def entry_for(address: tuple[Any, ...]) -> str:
    """The entry of `sandbox.allow` that names the address."""
    host, port = _host(address[0]), _text(address[1])
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_named_for_tests(database: str) -> bool:
    """`test_shop` and `shop_testing` are, and `contest` and `testimonials` are not."""
    return bool(re.search(r"(?<![a-z])(py|unit)?test(s|ing|db)?(?![a-z])", database.lower()))


def _host(name: object) -> str:
    return "localhost" if name is None or _text(name) in LOOPBACK else _text(name)


def _text(part: object) -> str:
    return part.decode(errors="replace") if isinstance(part, bytes) else str(part)
