"""Writes the protocol's trees as short text that reads like Python, so that expectations fit on a line."""


def _split(variant):
    return (variant, None) if isinstance(variant, str) else next(iter(variant.items()))


def _joined(show, items):
    return ", ".join(map(show, items))


def _arguments(given):
    return ", ".join([*map(value, given["args"]), *(f"{name}={value(item)}" for name, item in given["keywords"])])


def value(tree):
    match _split(tree):
        case "none", _:
            return "None"
        case "bytes", data:
            return repr(bytes(data))
        case ("list" | "tuple" | "set") as tag, items:
            return {"list": "[%s]", "tuple": "(%s)", "set": "{%s}"}[tag] % _joined(value, items)
        case "dict", pairs:
            return "{" + ", ".join(f"{value(key)}: {value(item)}" for key, item in pairs) + "}"
        case "name", symbol:
            return symbol["path"]
        case "make", make:
            return f"{make['callee']['path']}({_arguments(make)})"
        case "temp", temp:
            return f"tmp_path / {temp['name']!r}"
        case "code" | "variable", text:
            return text
        case "derived", (spelling, parts):
            return template(spelling, list(map(value, parts))).replace("<", "").replace(">", "")
        case _, plain:
            return repr(plain)


def kind(tree, classes):
    def inner(part):
        return kind(part, classes)

    match _split(tree):
        case simple, None:
            return simple
        case "union", options:
            return " | ".join(map(inner, options))
        case "one_of", values:
            return f"one_of({_joined(value, values)})"
        case "instance", index:
            return classes[index]
        case "record", fields:
            return (
                "{" + ", ".join(f"{f['name']}{'?' * (not f['is_required'])}: {inner(f['type'])}" for f in fields) + "}"
            )
        case "callable", signature:
            return f"callable({signature['params']}) -> {inner(signature['returns'])}"
        case ("tuple" | "dict") as tag, parts:
            return f"{tag}[{_joined(inner, parts)}]"
        case tag, item:
            return f"{tag}[{inner(item)}]"


def template(tree, names):
    def inner(part):
        return template(part, names)

    match _split(tree):
        case "receiver", _:
            return "self"
        case "value", given:
            return value(given)
        case "argument", index:
            return f"<{names[index]}>"
        case "attribute", (owner, name):
            return f"{inner(owner)}.{name}"
        case "call", (callee, args):
            return f"{inner(callee)}({', '.join(text for text in map(inner, args) if not text.endswith('={}'))})"
        case "keyword", (name, given):
            return f"{name}={inner(given)}"
        case "list", items:
            return f"[{_joined(inner, items)}]"
        case "dict", pairs:
            return "{" + ", ".join(f"{key!r}: {inner(item)}" for key, item in pairs) + "}"
        case "text", (_, parts):
            return "".join(inner(part).strip("'") for part in parts)
        case "words", (option, index):
            return f"{option or ''} <{names[index]}>".strip()
        case "after", (first, then):
            return f"{inner(first)}; {inner(then)}"


def operation(described, classes):
    """Such as `method Cart.add(item: str, count?: int)`. A template or a fake is followed by its details."""
    form, details = _split(described["form"])
    params = [f"{p['name']}{'?' * (not p['is_required'])}: {kind(p['type'], classes)}" for p in described["params"]]
    text = f"{form} {described['name']}({', '.join(params)})"
    if form == "template":
        return f"{text} as {template(details, [param['name'] for param in described['params']])}"
    return f"{text} at {details['patch']} sets {details['stubs']}" if form == "fake" else text


def check(described):
    text = described["root"]
    for access in described["path"]:
        match _split(access):
            case "attribute", name:
                text = f"{text}.{name}"
            case "item", key:
                text = f"{text}[{value(key)}]"
            case "child", name:
                text = f"({text} / {name!r})"
            case "method", (name, args):
                text = f"{text}.{name}({_joined(value, args)})"
            case "through", (symbol, args):
                text = f"{symbol['path']}({', '.join([text, *map(value, args)])})"
            case view, _:
                text = f"{view}({text})"
    match _split(described["test"]):
        case "nan", _:
            return f"isnan({text})"
        case "same", name:
            return f"{text} is {name}"
        case "instance", symbol:
            return f"isinstance({text}, {symbol['path']})"
        case "by_method", (name, given):
            return f"{text}.{name}({_arguments(given)})"
        case "by_function", (symbol, given):
            return f"{symbol['path']}({text}, {_arguments(given)})"
        case relation, expected:
            return f"{text} {'==' if relation == 'equals' else relation} {value(expected)}"


def outcome(tree):
    match _split(tree):
        case "raised", raised:
            return f"raised {raised['class']['path']}" + (f": {raised['message']}" if raised["message"] else "")
        case "accident", accident:
            return f"{'hidden ' * accident['is_hidden']}{accident['kind']} {accident['name']}"
        case "blocked", violation:
            return f"blocked: {violation['what']}"
        case "setup_failed", line:
            return f"set-up failed at line {line}"
        case tag, _:
            return tag


def facts(observation):
    """The outcome, then each check, then what else the test would need."""
    found, detail = [outcome(observation["outcome"])], observation.get("detail")
    if detail:
        found += map(check, detail["checks"])
        found += [f"patches {target}" for target, _ in detail["patches"]]
        found += [f"{key} {name}" for key in ("redirects", "marks", "unset") for name in detail[key]]
        found += [f"drives by {how}" for how in detail["drives"].values()]
        found += ["uses random"] * detail["uses_random"]
        found += [f"warns {detail['warning']['message']}"] if detail["warning"] else []
    return found


def helper(described):
    pieces = map(_split, described["source"])
    return "".join(part if tag == "code" else repr(part) if tag == "str" else part["path"] for tag, part in pieces)
