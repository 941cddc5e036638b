"""Text that must never stand in a test: secrets, and whatever belongs to this machine."""

from __future__ import annotations

import base64
import html
import os
import re
import socket
import sys
from pathlib import Path
from types import ModuleType
from urllib.parse import unquote, unquote_plus

from testcraft_runtime.project import Project, namespace_of

SECRET_NAME = re.compile(
    r"secret|passw|passphrase|_pass$|_pwd$|token|credential|dsn|salt$"
    r"|(?:api|private|access|signing|encryption|license|master|auth|app|jwt|hmac)_?key",
    re.I,
)
_SECRET_SHAPE = (
    r"\b(?:sk|pk|rk|ghp|gho|xox[abp])[-_][\w-]{12,}|AKIA[0-9A-Z]{16}|PRIVATE KEY|://[^/\s:]+:[^/\s]{8,}@"
    r"|\beyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]+"
)
_ADDRESS = r"\b0x[0-9a-f]{8,}"
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}|&#?\w+;")
_SHORTEST_SECRET = 6
_SHORTEST_VARIABLE = 8
_DEPTH = 4
_SAMPLES = ("1.2.3", "2.0.0")  # the engine's own versions


class PrivateText:
    """Knows the project's secrets and this machine's paths and variables, and finds them in text."""

    def __init__(self, project: Project) -> None:
        job = project.job
        texts = {job.original, job.copy, job.temp, sys.prefix, os.path.expanduser("~") + os.sep}
        # Every gate sees the same folders of this run, so none of them would notice a test that names one.
        texts.update([os.path.dirname(job.bytecode), job.memory or job.temp, *job.tools])
        texts.update(name for name in [socket.gethostname()] if len(name) >= _SHORTEST_VARIABLE)
        for name, value in os.environ.items():
            is_secret = SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
            if is_secret or (len(value) >= _SHORTEST_VARIABLE and not value.isalpha()):
                texts.add(value)
        secrets = _secrets_in(_dotenv_values(job.copy), 1)
        for module in project.modules():
            secrets |= _secrets_in(vars(module), 0)
        texts.update(secrets)
        # A test that names the project's version fails with its next release.
        versions = (vars(module).get("__version__") for module in project.modules())
        texts.update(
            each for each in versions if isinstance(each, str) and each.count(".") > 1 and each not in _SAMPLES
        )
        literal = [re.escape(text) for text in sorted(texts) if len(text) > 2]
        # The group before may hold the secret's first characters.
        literal += [rf"\S{{0,4}}{re.escape(form)}" for secret in sorted(secrets) for form in sorted(_encodings(secret))]
        major, minor = map(int, sys.version_info[:2])
        # "3.12" by itself may well be a price.
        version = rf"(?i:py|python|cp)[ /-]?{major}\.?{minor}"
        self._pattern = re.compile("|".join([*literal, _SECRET_SHAPE, _ADDRESS, version]))
        self._texts = sorted(text for text in texts if len(text) >= _SHORTEST_SECRET)
        self.standard_messages: list[str] = []  # how the standard library's messages start, in the latest case

    def find(self, text: str) -> int | None:
        """Where the first private part of `text` starts."""
        found = self._pattern.search(text)
        if borrowed := [text.index(start) for start in self.standard_messages if start in text]:
            return min(*borrowed, found.start() if found else len(text))
        if found is None and _ESCAPE.search(text):
            forms = (unquote(text), unquote_plus(text), html.unescape(text))
            # A place in the decoded text is never later than in the text itself.
            starts = [form.find(private) for form in forms for private in self._texts if private in form]
            return min(starts, default=None)
        return found.start() if found else None


def _secrets_in(names: object, depth: int) -> set[str]:
    found: set[str] = set()
    for name, value in list(names.items()) if isinstance(names, dict) and len(names) < 2000 else ():
        if type(value) in (str, bytes) and isinstance(name, str) and SECRET_NAME.search(name):
            text = value if isinstance(value, str) else value.decode("latin-1")
            # `TOKEN_COMMA = "comma"` names a token of a grammar.
            is_word = text.replace("_", "").isalpha() and "token" in name.lower()
            if len(text) >= _SHORTEST_SECRET and not is_word:
                found.add(text)
        elif depth < _DEPTH and type(value) is dict and name != "__builtins__":
            found |= _secrets_in(value, depth + 1)
        elif depth == 0 and type(value) is type:
            found |= _secrets_in(dict(vars(value)), 1)
        elif depth == 0 and not isinstance(value, (type, ModuleType)):
            found |= _secrets_in(namespace_of(value), 1)
    return found


def _encodings(secret: str) -> set[str]:
    """In hex, and as it reads inside a longer text in base64, wherever it starts there."""
    data = secret.encode("utf-8", "replace")
    groups = [rest[: len(rest) - len(rest) % 3] for rest in (data, data[1:], data[2:])]
    encoders = (base64.b64encode, base64.urlsafe_b64encode)
    encoded = [encode(group).decode() for group in groups for encode in encoders if len(group) >= _SHORTEST_SECRET]
    return {data.hex(), *encoded}


def _dotenv_values(root: str) -> dict[str, str]:
    """Libraries read these files for the project without putting anything in the environment."""
    values: dict[str, str] = {}
    for path in (path for folder in {root, os.getcwd()} for path in Path(folder).glob(".env*") if path.is_file()):
        for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines():
            name, _, value = line.partition("=")
            values[f"{name}{len(values)}"] = value.strip().strip("\"'")
    return values
