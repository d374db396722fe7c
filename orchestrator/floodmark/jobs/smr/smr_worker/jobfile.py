"""Load a job file and call its functions. Every worker imports this, so it imports next to nothing."""

import os
import sys
from io import BufferedIOBase
from types import FunctionType, ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_BLOCK = 1 << 18
_SHOWN = 4000
_BLANKS = " \t\r\v\f"
_PYTHON_2 = (
    "'xrange'", "'unicode'", "'basestring'", "'long'", "'iteritems'", "'iterkeys'", "'itervalues'",
    "'has_key'", "'urlparse'", "'urllib2'", "'cPickle'", "'StringIO'", "'cStringIO'", "'Queue'",
    "'builtin_function_or_method' and '_io.TextIOWrapper'",
)  # fmt: skip


class BadJob(Exception):
    """The job file is not one. The message has the remedy."""


def load(path: str) -> ModuleType:
    """Load the job as a module named after its file, which can import the modules beside it."""
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        raise BadJob(f"Cannot read the job file {path}: {error.strerror}.") from None
    sys.path.insert(0, os.path.dirname(path))
    name = os.path.basename(path).partition(".")[0]
    job = ModuleType(name if name not in sys.modules and name not in sys.stdlib_module_names else "_smr_job")
    job.__file__ = path
    sys.modules[job.__name__] = job
    exec(compile(source, path, "exec"), vars(job))
    return job


def describe(job: ModuleType, *functions: str) -> dict[str, object]:
    """The job's settings, as plain values. `functions` are those that it must have."""
    for name in functions:
        _function(job, name)
    return {
        "inputs": _texts(job, "INPUT_DATA"),
        "requirements": _texts(job, "PIP_REQUIREMENTS"),
        "workers": _count(job, "NUM_WORKERS"),
        "instances": _count(job, "AWS_EC2_WORKERS"),
    }


def map_function(job: ModuleType) -> "Callable[[str, str], object]":
    """MAP_FUNC, as a function of a local file and its URI."""
    function = _function(job, "MAP_FUNC")
    return function if _parameters(function) == 2 else lambda file, uri: function(file)


def reduce(job: ModuleType, lines: BufferedIOBase) -> None:
    function = _function(job, "REDUCE_FUNC")
    while block := lines.read1(_BLOCK):
        if not block.endswith(b"\n"):
            block += lines.readline()
        text = block.decode("utf-8", "surrogateescape").removesuffix("\n") + "\n"
        found = text.split("\n")
        found.pop()
        if any(blank in text and blank + "\n" in text for blank in _BLANKS):
            found = [line.rstrip(_BLANKS) for line in found]
        for line in found:
            function(line)
    if getattr(job, "OUTPUT_RESULTS_FUNC", None) is None:
        print("done")
        return
    try:
        _function(job, "OUTPUT_RESULTS_FUNC")()
    except SystemExit as end:
        if end.code:
            raise


def explain(error: BaseException) -> str:
    """What went wrong in the job's code, with none of smr's own frames."""
    import traceback

    if isinstance(error, BadJob):
        return str(error)
    report = traceback.TracebackException.from_exception(error)
    own = os.path.dirname(__file__) + os.sep
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(own)]
    text = "".join(report.format()).rstrip()
    if len(text) > 2 * _SHOWN:
        text = f"{text[:_SHOWN]} ... {text[-_SHOWN:]}"
    missing = isinstance(error, NameError | AttributeError | ImportError | TypeError)
    if type(error) in (SyntaxError, TabError) or (missing and any(old in str(error) for old in _PYTHON_2)):
        return f"Jobs run on Python 3. If this one is for Python 2, convert it, starting here:\n{text}"
    return text


def _function(job: ModuleType, name: str) -> "Callable[..., object]":
    function: Callable[..., object] | None = getattr(job, name, None)
    if not callable(function):
        raise BadJob(f"{job.__file__} has no function {name}. Define it.")
    return function


def _parameters(function: "Callable[..., object]") -> int:
    if isinstance(function, FunctionType) and not hasattr(function, "__wrapped__"):
        return function.__code__.co_argcount
    import inspect

    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return 1
    return sum(each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) for each in parameters)


def _texts(job: ModuleType, name: str) -> list[str]:
    value = getattr(job, name, None) or []
    try:
        return [os.fsdecode(each) for each in ([value] if isinstance(value, str | os.PathLike) else value)]
    except TypeError:
        raise BadJob(f"{job.__file__}: {name} must be a string or a list of strings.") from None


def _count(job: ModuleType, name: str) -> int | None:
    value = getattr(job, name, None)
    if value is not None and not (str(value).isdecimal() and int(value) > 0):
        raise BadJob(f"{job.__file__}: {name} must be a whole number, 1 or more; found {value!r}.")
    return None if value is None else int(value)
