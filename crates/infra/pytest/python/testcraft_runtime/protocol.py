"""The JSON messages that pass between this package and the Rust side, where serde types mirror them.

An enum is written as serde writes it. A variant without data is a string. A variant with data is an object with exactly
one key, so each enum has a private `total=False` dictionary that lists those keys.

`tests/test_protocol.py` writes an example of every variant, which the Rust side must be able to read.

Defining these types is slow, so the modules that every run loads import them only for the type checker.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypedDict, TypeVar, Union, cast

_Data = TypeVar("_Data")


def data_of(variant: _Data | str | None) -> _Data:
    """The variant as a dictionary, which is empty if the variant has no data."""
    return cast(_Data, {} if variant is None or isinstance(variant, str) else variant)


# Errors and violations.

ErrorKind = Literal["syntax", "missing_module", "hang", "exit", "internal", "other"]
Place = TypedDict("Place", {"path": str, "line": int})
PythonError = TypedDict("PythonError", {"kind": ErrorKind, "name": str, "message": str, "place": "Place | None"})


class _ViolationNotes(TypedDict, total=False):
    """Only the Python side reads these."""

    path: str | None  # what the worker would have to redirect
    unseen: str  # the native module that cannot be watched


class Violation(_ViolationNotes):
    """Something that a test tried and may not do."""

    what: str
    allow: str | None  # the entry of `sandbox.allow` that would permit it
    place: Place | None


# Values, and the cases that are made of them.

Symbol = TypedDict("Symbol", {"module": str, "path": str})
Arguments = TypedDict("Arguments", {"args": "Sequence[Value]", "keywords": "list[tuple[str, Value]]"})
Make = TypedDict("Make", {"callee": Symbol, "args": "Sequence[Value]", "keywords": "list[tuple[str, Value]]"})
Temp = TypedDict("Temp", {"name": str, "content": "Value | None"})
Call = TypedDict("Call", {"op": int, "receiver": "Value | None", "args": "list[tuple[int, Value]]"})
_Value = TypedDict(
    "_Value",
    {
        "bool": bool,
        "int": int,
        "float": float,
        "str": str,
        "bytes": list[int],
        "list": "list[Value]",
        "tuple": "list[Value]",
        "set": "list[Value]",
        "dict": "list[tuple[Value, Value]]",
        "name": Symbol,
        "make": Make,
        "code": str,
        "temp": Temp,
        "local": int,
        "variable": str,
        "derived": "tuple[Template, list[Value]]",
        "call": Call,
    },
    total=False,
)
Value = Union[Literal["none"], _Value]
Action = TypedDict("Action", {"call": Call})
Step = TypedDict("Step", {"id": int, "action": Action})
Case = TypedDict("Case", {"steps": list[Step]})


class Pattern(TypedDict, total=False):
    """A parsed regular expression."""

    one_of: str
    sequence: list[Pattern]
    choice: list[Pattern]
    repeat: Repeat


Repeat = TypedDict("Repeat", {"least": int, "most": int, "item": Pattern})

# The catalog of a module.

SimpleType = Literal[
    "any", "none", "bool", "int", "float", "str", "bytes", "decimal", "date", "date_time", "time", "timedelta", "zone",
    "uuid", "path", "path_text", "pattern", "text_stream", "byte_stream", "error", "timer", "suggested",
    "unbuildable",
]  # fmt: skip
Field = TypedDict("Field", {"name": str, "type": "Type", "is_required": bool})
Signature = TypedDict("Signature", {"params": "int | None", "returns": "Type"})
_Type = TypedDict(
    "_Type",
    {
        "list": "Type",
        "iterator": "Type",
        "set": "Type",
        "many": "Type",
        "tuple": "list[Type]",
        "dict": "tuple[Type, Type]",
        "record": list[Field],
        "union": "list[Type]",
        "one_of": "list[Value]",
        "instance": int,
        "callable": Signature,
    },
    total=False,
)
Type = Union[SimpleType, _Type]
_Template = TypedDict(
    "_Template",
    {
        "value": Value,
        "argument": int,
        "attribute": "tuple[Template, str]",
        "item": "tuple[Template, str]",
        "call": "tuple[Template, list[Template]]",
        "keyword": "tuple[str, Template]",
        "list": "list[Template]",
        "dict": "list[tuple[str, Template]]",
        "text": "tuple[str, list[Template]]",
        "words": "tuple[str | None, int]",
        "after": "tuple[Template, Template]",
    },
    total=False,
)
Template = Union[Literal["receiver"], _Template]
Fake = TypedDict("Fake", {"maker": Template, "name": str, "stubs": list[str], "patch": "str | None"})


class _Form(TypedDict, total=False):
    function: Symbol
    construct: Symbol
    method: str
    getter: str
    setter: str
    binary: str
    reflected: str
    in_place: str
    unary: str
    builtin: str
    copy: str
    fixture: str
    fake: Fake
    template: Template


Form = Union[Literal["get_item", "set_item", "del_item", "invoke", "hash", "enter"], _Form]
Manner = Literal["direct", "awaited", "entered", "closed"]
ParamKind = Literal["positional_only", "positional_or_keyword", "var_positional", "keyword_only", "var_keyword"]


class Param(TypedDict):
    """A parameter of an operation."""

    name: str
    kind: ParamKind
    type: Type
    is_declared: bool
    is_required: bool
    is_usual: bool
    is_guarded: bool
    checked: list[Type]
    default: Value | None
    hints: list[Value]


class Route(TypedDict):
    """The request that an operation makes. Each part is given by the position of its parameter."""

    method: str
    path: str
    segments: list[int]
    fields: list[tuple[str, int]]  # of the query
    query: int | None
    headers: int | None
    body: int | None
    is_json: bool
    auth: int | None


class Operation(TypedDict):
    """Something that a test can do in one expression or statement."""

    name: str
    form: Form
    receiver: int | None
    params: list[Param]
    returns: Type
    function: int | None
    is_target: bool
    is_void: bool
    changes_state: bool
    uses_globals: bool
    is_inert: bool
    stores_row: bool
    circumstance: str | None
    manner: Manner
    route: Route | None


class Function(TypedDict):
    """What the source of one of the module's functions shows."""

    name: str
    line: int
    entry: int
    constants: list[Value]
    calls: list[str]
    is_vetted: bool  # each of its callers tests an argument before passing it
    reads_input: bool
    reads_arguments: bool
    variables: list[str]
    preparations: list[int]


class Goal(TypedDict):
    """A place or an outcome that a case can reach."""

    kind: GoalKind
    function: int
    parent: int | None  # the goal that must be reached first
    line: int
    fork: int | None  # the line that branches, if this is one of its ways out
    label: str | None  # words for a test's name, such as `coupon_is_none`


GoalKind = Literal["block", "condition", "boundary"]
# A comparison or look-up whose operands can steer the search towards `goals`.
Site = TypedDict("Site", {"function": int, "goals": list[int]})
Class = TypedDict("Class", {"name": str, "bases": list[int], "members": list[Value]})
Mutant = TypedDict("Mutant", {"goal": int, "line": int, "decides_outcome": bool})
Piece = TypedDict("Piece", {"code": str, "name": Symbol, "str": str}, total=False)
Helper = TypedDict("Helper", {"name": str, "source": list[Piece], "fixtures": list[str]})


class Catalog(TypedDict):
    """Everything that the engine knows of a module before it runs a case."""

    operations: list[Operation]
    classes: list[Class]
    functions: list[Function]
    goals: list[Goal]
    sites: list[Site]
    mutants: list[Mutant]
    constants: list[Value]
    patterns: list[Pattern]
    documents: list[tuple[str, str]]
    samples: list[str]
    clock_library: str | None
    errors: list[Value]
    uses_zones: bool
    checks_for_dates: bool
    has_home: bool
    helpers: list[Helper]
    fixtures: list[str]
    standing_fixtures: list[str]
    seeds: list[Case]
    libraries: list[str]
    packages: list[str]
    specification: str | None


# What the worker observes of a case.

AccidentKind = Literal["slip", "misfit", "bad_value"]
Raised = TypedDict("Raised", {"class": Symbol, "message": "str | None", "line": "int | None"})
Accident = TypedDict(
    "Accident", {"name": str, "kind": AccidentKind, "place": "Place | None", "in_own_code": bool, "is_hidden": bool}
)


class _Outcome(TypedDict, total=False):
    returned: Type
    raised: Raised
    accident: Accident
    setup_failed: int
    blocked: Violation
    hang: Place | None


Outcome = Union[Literal["unfit"], _Outcome]
PatternOperand = TypedDict("PatternOperand", {"source": str, "tree": "Pattern | None"})
OtherSide = TypedDict(
    "OtherSide", {"equal": Value, "member": list[Value], "affix": list[Value], "pattern": PatternOperand}, total=False
)
Operand = TypedDict("Operand", {"site": int, "subject": Value, "other": OtherSide})
Wanted = TypedDict("Wanted", {"kind": Type, "key": Value}, total=False)
Misfit = TypedDict("Misfit", {"place": int, "given": Type, "wanted": Wanted})


class _Access(TypedDict, total=False):
    attribute: str
    item: Value
    child: str
    method: tuple[str, list[Value]]
    through: tuple[Symbol, list[Value]]


View = Literal["len", "list", "dict", "str", "read_text"]
Access = Union[View, _Access]
_Test = TypedDict(
    "_Test",
    {
        "equals": Value,
        "approx": Value,
        "is": Value,
        "same": str,
        "instance": Symbol,
        "starts_with": Value,
        "ends_with": Value,
        "contains": Value,
        "by_method": tuple[str, Arguments],
        "by_function": tuple[Symbol, Arguments],
    },
    total=False,
)
Test = Union[Literal["nan"], _Test]


class Check(TypedDict):
    """Something that a test could assert."""

    root: str  # a variable, or a name to import as `module:name`
    path: list[Access]
    test: Test
    changed: bool
    is_essential: bool
    reload: tuple[str, list[Access]] | None  # a call that must come first
    meaning: tuple[int, str] | None  # words for the test's name, such as `creates_note`; the lowest number wins


Kill = TypedDict("Kill", {"mutant": int, "checks": list[int]})
Local = TypedDict("Local", {"class": "str | None", "same_as": "str | None"})
Drive = Literal["list", "take", "await", "collect", "collect_few", "visit"]


class Detail(TypedDict):
    """What the engine needs to write a case as a test."""

    checks: list[Check]
    kills: list[Kill]
    uses_random: bool
    warning: Raised | None
    locals: dict[str, Local]
    drives: dict[str, Drive]
    patches: list[tuple[str, str]]
    act_goals: list[int]
    escapes: list[bool]
    unset: list[str]
    marks: list[str]
    is_request: bool
    redirects: list[str]


Added = TypedDict("Added", {"id": int, "call": Call})
Argument = TypedDict("Argument", {"step": int, "param": int, "value": Value})
Entry = TypedDict("Entry", {"step": int, "param": int, "within": "list[str]", "key": str, "value": "Value | None"})
Replacement = TypedDict("Replacement", {"text": str, "value": Value})
Edit = TypedDict(
    "Edit", {"add": Added, "set": Argument, "entry": Entry, "replace": Replacement, "receiver": Value}, total=False
)
Aim = Literal["repair", "variation", "near_miss"]
Suggestion = TypedDict("Suggestion", {"reason": str, "aim": Aim, "lines": list[int], "edits": list[Edit]})
Admission = Literal["denied", "signed_in", "stored"]


Response = TypedDict("Response", {"status": int, "media_type": str, "text": str, "is_cut_short": bool})


class Observation(TypedDict, total=False):
    """The answer to one request. It is empty if there was no time to run the case."""

    goals: list[int]
    outcome: Outcome
    operands: list[Operand]
    misfit: Misfit | None
    turns: int  # loop iterations and function calls
    runs: int
    seconds: float
    reads_clock: bool
    output: Value | None  # the result, if it is a text that other code might read
    is_empty: bool  # the result is None, False, an empty container, or the text that went in
    suggestions: list[Suggestion]
    trail: list[int]  # the lines of other modules that ran, for a request that has never got through
    admission: Admission | None
    response: Response | None
    detail: Detail | None


# The worker's conversation: the engine sends a `Greeting`, then one `Order` after another, and gets `Message`s back.
# An empty line ends the module.

Api = TypedDict("Api", {"json_bodies": list[tuple[str, str]]})
Greeting = TypedDict("Greeting", {"module": str, "api": "Api | None", "examples": list[str]})
Depth = Literal["search", "every_mutant", "checks", "fresh", "replay"]


class Request(TypedDict):
    """A case as Python source, and the mutants to try it against."""

    setup: str
    act: str
    constants: list[int | float | str]
    result: str | None
    roots: list[str]
    fixtures: list[str]
    calls: list[tuple[int, int]]  # the id and the operation of each step that is a call
    tests_setup: bool
    mutants: list[int]
    depth: Depth


Order = TypedDict("Order", {"cases": list[Request], "wanted": list[int], "seconds": "float | None"})
Idle = TypedDict("Idle", {"status": int, "bytes": int})
Ready = TypedDict("Ready", {"catalog": Catalog})
Refusal = TypedDict(
    "Refusal", {"blocked": Violation, "unwatchable": str, "error": PythonError, "shadowed_by": str}, total=False
)


class Message(TypedDict, total=False):
    """One line from the worker, or from a resident process."""

    ready: Ready
    refused: Refusal
    seen: Observation
    died: None
    replaced: None
    retired: None
    idle: Idle
    cannot_fork: None
    needs_fresh_start: None


# The edits that a job asks to have screened.

ScreenedEdit = TypedDict(
    "ScreenedEdit", {"number": int, "path": str, "start": int, "end": int, "text": str, "probes": list[str]}
)
Screening = TypedDict("Screening", {"edits": list[ScreenedEdit], "kept": list[str], "seconds": dict[str, float]})

# The report of a pytest run.

TestOutcome = Literal["passed", "failed", "skipped"]
Phase = Literal["startup", "collection", "setup", "call", "subtest", "teardown"]


class PytestSettings(TypedDict):
    """The project's settings that decide where tests are found."""

    test_paths: list[str]
    file_patterns: list[str]
    function_patterns: list[str]
    uses_pytest_cov: bool


class TestResult(TypedDict):
    """How one test ended."""

    id: str
    variant: str
    row: int
    outcome: TestOutcome
    error: PythonError | None
    seconds: float
    violation: Violation | None
    leftover: str | None


class ErrorDetails(TypedDict):
    """An exception with its traceback and its cause."""

    name: str
    message: str
    frames: list[Frame]
    raised_in: str | None
    cause: ErrorDetails | None
    compared: tuple[str, str] | None
    expression: str | None
    lookup: PackageLookup
    trace: str


PackageLookup = TypedDict("PackageLookup", {"homes": list[str], "names": list[str], "documented": list[str]})
Frame = TypedDict("Frame", {"path": str, "line": int, "function": str})
_Span = TypedDict("_Span", {"column": int, "end_line": int, "end_column": int})
MutantText = TypedDict("MutantText", {"line": int, "span": _Span, "before": str, "after": str, "is_counted": bool})
_Import = TypedDict("_Import", {"path": str, "by": str})
TraceOwner = TypedDict("TraceOwner", {"test": str, "import": _Import}, total=False)
_Visit = TypedDict("_Visit", {"path": str, "arcs": list[tuple[int, int]]})
_Trace = TypedDict("_Trace", {"owner": TraceOwner, "visits": list[int], "reads": list[str], "is_opaque": bool})
Alone = TypedDict(
    "Alone", {"passes": bool, "needs_set_order": bool, "hides": "PythonError | None", "reached": list[int]}
)
_Started = TypedDict("_Started", {"id": str, "row": "int | None"})
_Leftover = TypedDict("_Leftover", {"mark": int, "what": str})
_UnmetNeed = TypedDict("_UnmetNeed", {"cause": Violation, "is_left_out": bool})
_Uncollected = TypedDict("_Uncollected", {"path": str, "error": PythonError})
_TestError = TypedDict("_TestError", {"id": str, "phase": Phase, "details": ErrorDetails})
_LineRuns = TypedDict("_LineRuns", {"place": Place, "failing": list[int], "passing": int})
_Screened = TypedDict("_Screened", {"edit": int, "passing": list[str], "crashing": list[str]})
_ReachedBy = TypedDict("_ReachedBy", {"path": str, "tests": list[str]})
_Executed = TypedDict("_Executed", {"id": str, "path": str, "lines": list[int], "arcs": list[tuple[int, int]]})
_Coverage = TypedDict("_Coverage", {"report": str})
_Finished = TypedDict("_Finished", {"status": int, "strays": list[str]})
_RunAlone = TypedDict("_RunAlone", {"id": str, "variant": str, "alone": Alone})
_Killed = TypedDict("_Killed", {"id": str, "mutant": int})
_Asserts = TypedDict("_Asserts", {"id": str, "asserts": bool})


class Record(TypedDict, total=False):
    """One line of the report."""

    settings: PytestSettings
    startup_error: PythonError
    collected: int
    deselected: list[str]
    started: _Started
    test: TestResult
    called: None
    leaves_state: None
    marked: int
    leftover: _Leftover
    uncollected: _Uncollected
    failure: _TestError
    line: _LineRuns
    screened: _Screened
    import_violation: Violation
    unmet_need: _UnmetNeed
    importable: list[str]
    reached_by: _ReachedBy
    executed: _Executed
    loaded: list[str]
    coverage: _Coverage
    visit: _Visit
    trace: _Trace
    finished: _Finished
    mutants: list[MutantText]
    alone: _RunAlone
    killed: _Killed
    asserts: _Asserts
    tried: str
    pending: list[int]
    no_longer_pending: int
