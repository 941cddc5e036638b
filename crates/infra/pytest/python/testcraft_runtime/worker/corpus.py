"""Real-looking texts for code that reads a format: from the project's docs, and of the formats that the code names."""

from __future__ import annotations

import ast
import os
import re
import textwrap
from collections.abc import Iterator

from testcraft_runtime.project import file_of
from testcraft_runtime.repository import files_named, read
from testcraft_runtime.syntax import FUNCTIONS, is_constant_statement, nodes_in, parse, parse_file, walk_without
from testcraft_runtime.worker.annotations import options_of
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.related import source_of

_MAX_SAMPLES = 64
_MAX_FILES = 6
_SHORTEST, _LONGEST = 5, 360
_BLOCK = re.compile(
    r"^ *(?:```+|~~~+) ?(\w*)[^\n]*\n(.*?)^ *(?:```|~~~)|::(?: (\w+))?\n\n((?:[ \t][^\n]*\n|\n)+)", re.S | re.M
)
_INLINE = re.compile(r"(?<![`:\w])``?([^`\s][^`\n]*)``?(?![`_\w])")
_IS_A_NAME = re.compile(r"[~@]?[\w.-]+(\(.*\)|=.*)?|[\w ]+")
_READS = re.compile(r"parse|load|decode|split|read")
_PYTHON = ("python", "py", "python3", "pycon")
_SHELLS = ("sh", "bash", "shell", "console")
_UPGRADE = "Upgrade: websocket\r\nConnection: Upgrade\r\n"
_PART = '--boundary\r\nContent-Disposition: form-data; name="title"'

# By the words that show that a module deals in a public format, ordinary texts in that format.
_FORMATS: dict[str, tuple[str, ...]] = {
    r"HTTP/1|\bh11\b|status.line|request.line": (
        "GET /docs HTTP/1.1\r\nHost: example.com\r\n\r\n",
        "POST /notes HTTP/1.1\r\nHost: example.com\r\nContent-Length: 5\r\n\r\nhello",
        "POST /notes HTTP/1.1\r\nHost: example.com\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello",
        "HTTP/1.1 100 Continue\r\n\r\n",
        f"HTTP/1.1 101 Switching Protocols\r\n{_UPGRADE}\r\n",
    ),
    r"multipart|form-data": (
        f"{_PART}\r\n\r\nhello\r\n--boundary--\r\n",
        f'{_PART}; filename="notes.txt"\r\nContent-Type: text/plain\r\n\r\nhello\r\n--boundary--\r\n',
        "multipart/form-data; boundary=boundary",
        "boundary",
    ),
    r"content.type|mime.?type|media.type": ("text/html; charset=utf-8", "text/html, application/json;q=0.9, */*;q=0.1"),
    r"cookie": ("theme=dark; lang=en", "theme=dark; Path=/; Domain=example.com; Max-Age=3600; Secure; HttpOnly"),
    r"cache.control|etag": ("max-age=3600, public", 'W/"abc", "def"'),
    r"authenticate|realm": ('Digest realm="example", nonce="abc", qop="auth"', 'Basic realm="example"'),
    r"parsedate|rfc.?(822|1123|2822)|http.date": ("Mon, 15 Jan 2024 12:30:00 GMT",),
    r"iso.?8601|rfc.?3339|isoformat": (
        "2024-01-15T10:30:45.250+01:00",
        "2024-01-15T10:30:45Z",
        "2024-W03-1",
        "P1DT2H30M",
    ),
    r"\bcron": ("*/15 9-17 * * 1-5", "0 0 1 jan *"),
    r"\bjson\b": ('{"name": "Ada", "tags": ["a", "b"], "size": 2.5, "owner": null}',),
    r"\byaml\b": ("name: Ada\ntags:\n  - a\n  - b\nsize: 2.5\n",),
    r"\btoml\b": ('title = "Notes"\n\n[owner]\nname = "Ada"\ntags = ["a", "b"]\n',),
    r"\bini\b|configparser": ("[main]\nname = Ada\n; a comment\nsize = 3\n",),
    r"\bcsv\b": ('name,size\napple,3\n"pear, green",5\n',),
    r"\bxml\b": ('<?xml version="1.0"?>\n<notes><note id="1">hello</note><note/></notes>',),
    r"\bhtml\b": ('<p class="intro">See <a href="https://example.com">the docs</a> &amp; more.<br></p><!-- note -->',),
    r"\bcss\b|selector": ("ul.menu > li:first-child a[href]", "p { color: red; margin: 0 1.5em }"),
    r"markdown": (
        "# Title\n\nSome *light* and **bold** text with `code`.\n",
        "- first\n- second\n    1. nested\n\n> quoted\n",
        '[the docs](https://example.com "Docs") and ![a logo](logo.png)',
        "```python\nprint(1)\n```\n",
    ),
    r"\bsql": (
        "SELECT name, count(*) AS total FROM orders o JOIN users u ON u.id = o.user_id WHERE size > 3 GROUP BY name;",
        "INSERT INTO notes (id, title) VALUES (1, 'hello'); -- a comment",
    ),
    r"\bast\b|tokenize|python (source|code)": (
        'import os\n\n\ndef total(items, start=0):\n    """Adds up."""\n    return start + sum(items)  # all\n',
        "class Point:\n    x: int = 0\n\n    def move(self):\n        if self.x > 1:\n            self.x += 1\n",
    ),
    r"urlsplit|urlparse|rfc.?3986": ("https://ada@example.com:8443/a/../b%20c?q=1&r=2#top", "//[2001:db8::1]/docs"),
    r"idna|punycode": ("bücher.example.com", "xn--bcher-kva.example.com"),
    r"e-?mail|rfc.?5322": ("Ada Lovelace <ada@example.com>", "From: ada@example.com\r\nSubject: Hello\r\n\r\nHi.\r\n"),
    r"specifier|requirement|semver|pep.?440": (
        ">=1.2,<2.0",
        "1.2.3-rc.1+build.5",
        'demo[extra]>=1.0; os_name == "posix"',
    ),
    r"\bglob|fnmatch|gitignore": ("src/**/*.py", "!docs/[a-c]?.md"),
    r"\bansi\b|\\x1b|\\033": ("\x1b[1;31mred\x1b[0m plain",),
    r"base64": ("aGVsbG8gd29ybGQ=",),
    r"\bdiff\b|\bhunk": ("--- a/notes.txt\n+++ b/notes.txt\n@@ -1,2 +1,2 @@\n first\n-second\n+third\n",),
}


# By the name of a parameter, the dictionary that a public protocol passes under it.
_PROTOCOLS: dict[str, tuple[str, dict[str, object]]] = {
    "scope": (
        r"\bScope\b|(?i:asgi)",
        {
            "type": "http",
            "http_version": "1.1",
            "method": "GET",
            "scheme": "http",
            "path": "/docs",
            "query_string": b"page=2",
            "headers": [(b"host", b"example.com")],
        },
    ),
    "environ": (
        r"(?i)wsgi",
        {
            "REQUEST_METHOD": "GET",
            "PATH_INFO": "/docs",
            "QUERY_STRING": "page=2",
            "SERVER_NAME": "example.com",
            "SERVER_PORT": "80",
            "wsgi.url_scheme": "http",
        },
    ),
}


def add_hints(builder: CatalogBuilder) -> None:
    """A parameter that is named after a format gets its samples, and so does a function's only text."""
    for operation in (each.described for each in builder.operations if each.function):
        texts = [param for param in operation["params"] if "str" in options_of(param["type"]) and param["is_required"]]
        for param in texts:
            function = (
                operation["name"].rpartition(".")[2] if len(texts) == 1 and _READS.search(operation["name"]) else ""
            )
            about = f"{param['name']} {function}".replace("_", " ")
            # These name one value of the format, and the engine has samples of those.
            about = "" if re.search(r"name|key|mail|type|path|file|id$|etag|realm", param["name"]) else about
            known = [text for words, each in _FORMATS.items() if re.search(words, about, re.I) for text in each]
            param["hints"] = [*param["hints"], *builder.literals.write_each(known)]
        for param in (param for param in operation["params"] if param["name"] in _PROTOCOLS):
            sign, usual = _PROTOCOLS[param["name"]]
            if builder.related.mentions(sign) and re.search("any|dict|record", repr(param["type"])):
                param["hints"] = [builder.literals.write(usual), *param["hints"]]


def samples(builder: CatalogBuilder) -> list[str]:
    """The likeliest first. Only what the repository tracks is read, and nothing private is passed on."""
    about = f"{builder.module.__name__} {source_of(builder.module)}"
    known = [text for words, texts in _FORMATS.items() if re.search(words, about, re.I) for text in texts]
    pages = list(_prose_about(builder))
    documented = [text for prose in pages for text in _texts_in(prose)]
    inline = [text for prose in pages for text in _INLINE.findall(prose) if not _IS_A_NAME.fullmatch(text)]
    found = dict.fromkeys([*documented[: _MAX_SAMPLES // 2], *known, *inline[: _MAX_SAMPLES // 2], *documented])
    fitting = (text for text in found if _SHORTEST <= len(text) <= _LONGEST)
    return [text for text in fitting if builder.literals.try_write(text, 2 * _LONGEST)][:_MAX_SAMPLES]


def _prose_about(builder: CatalogBuilder) -> Iterator[str]:
    """The module's docstrings, then the pages that are named after it, then those that name its definitions."""
    for node in ast.walk(parse_file(file_of(builder.module))):
        if isinstance(node, (ast.Module, ast.ClassDef, *FUNCTIONS)):
            yield ast.get_docstring(node) or ""
    stem = builder.module.__name__.rpartition(".")[2].strip("_")
    names = {each.described["name"].partition(".")[0] for each in builder.operations if each.described["is_target"]}
    mention = re.compile(r"\b(" + "|".join(map(re.escape, sorted({*names, builder.module.__name__}))) + r")\b")
    ranked = []
    for path in files_named(builder.literals.project.job.copy, r"(?i)(?!change|history|news|release).*\.(md|rst)"):
        text = read(path)
        is_readme = os.path.basename(path).lower().startswith("readme") and builder.module.__name__.count(".") < 2
        ranked.append((stem in os.path.basename(path), len(set(mention.findall(text))) + is_readme, text))
    ranked.sort(key=lambda page: page[:2], reverse=True)
    yield from (text for is_named, mentions, text in ranked[:_MAX_FILES] if is_named or mentions)


def _texts_in(prose: str) -> Iterator[str]:
    for language, fenced, directive, indented in _BLOCK.findall(prose + "\n"):
        block = textwrap.dedent(fenced or indented).strip("\n")
        calls = nodes_in(parse(block), ast.Call)
        if (language or directive) in _PYTHON or block.startswith(">>>") or (calls and not (language or directive)):
            yield from _literals_in(block)
        elif (language or directive) not in _SHELLS and not block.startswith("$ "):
            yield from dict.fromkeys([*re.split(r"^---\n", block, flags=re.M)[-1:], block, *block.split("\n\n")[:3]])
    yield from _literals_in("\n".join(re.findall(r"^\s*(?:>>>|\.\.\.) (.*)", prose, re.M)))


def _literals_in(code: str) -> Iterator[str]:
    """Those with some structure. A single word is found among the constants."""
    for node in walk_without(parse(code), is_constant_statement):
        if isinstance(node, ast.Constant) and isinstance(node.value, (str, bytes)):
            text = node.value if isinstance(node.value, str) else node.value.decode("latin-1")
            yield from [text] if re.search(r"\w\W|\W\w", text) else []
