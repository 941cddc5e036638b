"""Fails unless every name that the libraries' tables lead to can be imported here."""

import pathlib
import pkgutil
import re
import sys

import django
from django.conf import settings

LIBRARIES = ("click", "django", "flask", "httpx", "numpy", "pandas", "pydantic", "sqlalchemy", "starlette")
# GeoDjango needs native libraries, six is a package of its own, and only pandas 2 has that warning.
ABSENT = ("django.contrib.gis", "six", "pandas.errors:SettingWithCopyWarning")

settings.configure()
django.setup()
tables = "".join(pathlib.Path(sys.argv[1], f"{library}.toml").read_text() for library in LIBRARIES)
moved = re.findall(r'(?m)^(?:moved\.)?"[\w.]+" = "([\w.]+(?::[\w.]+)?)"$', tables)
written = re.findall(r"@([\w.]+:\w+)", re.sub(r"""(?m)^ *(?:changes = \[)?\[(["']).*?\1, """, "", tables))
assert moved and written
for name in sorted({*moved, *written}):
    if not name.startswith(ABSENT):
        pkgutil.resolve_name(name)
