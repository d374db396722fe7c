"""Everything that users' programs can depend on, one fact to a line.

To pin what a change adds: python -m tests.promises.surface > tests/promises/surface.txt
"""

import enum
import inspect
from pkgutil import resolve_name

import click
import msgspec

import floodmark
import smr
from floodmark.cli import main
from floodmark.cli.options import PipelineCommand
from floodmark.jobs.registry import BUILT_IN
from smr.config import Config, parser

TABLES = {
    "setting": "floodmark.settings.model:Settings",
    "option of interactions": "floodmark.jobs.interactions.options:Given",
    "option of reviews": "floodmark.jobs.reviews.options:Given",
    "option of load": "floodmark.jobs.load.options:Options",
    "key of a mapper job": "floodmark.jobs.scripts.spec:Spec",
    "key of a pig job": "floodmark.jobs.pig:_Spec",
    "key of a SQL job": "floodmark.jobs.sql.spec:Keys",
    "option of a SQL job": "floodmark.jobs.sql.spec:Options",
    "key of an smr job": "floodmark.jobs.smr:_Spec",
}


def surface():
    return sorted({*_commands(), *_settings(), *_package(floodmark), *_package(smr), *_smr_flags()})


def _commands():
    shared = PipelineCommand("bare").params
    for name, command in main.commands.items():
        yield f"command {name}" + " takes a pipeline" * isinstance(command, PipelineCommand)
        for param in command.params:
            owner = "a pipeline" if param in shared else name
            if isinstance(param, click.Option):
                value = "" if param.is_flag or param.count else " VALUE"
                yield from (f"flag of {owner}: {flag}{value}" for flag in param.opts + param.secondary_opts)
            else:
                yield f"arguments of {name}: {'any number' if param.nargs < 0 else param.nargs}"


def _settings():
    yield from (f"job {name}" for name in BUILT_IN)
    for title, table in TABLES.items():
        for field in msgspec.structs.fields(resolve_name(table)):
            default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
            yield f"{title}: {field.name}" + ("" if field.required else f" = {default!r}")


def _smr_flags():
    for action in parser()._actions:
        yield from (f"flag of smr: {flag}" for flag in action.option_strings)
    yield from (f"smr config: {key} = {getattr(Config, key)!r}" for key in Config.__annotations__)


def _package(package):
    for name in package.__all__:
        title, thing = f"{package.__name__}.{name}", getattr(package, name)
        yield from _class(title, thing) if inspect.isclass(thing) else _function(title, thing)


def _class(title, kind):
    yield f"class {title}"
    if issubclass(kind, enum.Enum):
        yield from (f"{title}.{member.name} = {member.value!r}" for member in kind)
    elif issubclass(kind, Exception):
        yield f"{title} exits {kind.exit_code}"
        yield from (f"{title} is a {base.__name__}" for base in kind.__mro__[1:-3])
    else:
        for name, member in vars(kind).items():
            if inspect.isroutine(getattr(kind, name, None)) and (
                name[0] != "_" or kind is floodmark.Pipeline
            ):
                if name == "__init__" or name[0] != "_":
                    yield from _function(f"{title}.{name}", getattr(kind, name))
            elif name[0] != "_" and (isinstance(member, property) or inspect.ismemberdescriptor(member)):
                yield f"{title}.{name}"


def _function(title, function):
    yield f"{title}()"
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        place = f" at {position}" if each.kind is each.POSITIONAL_OR_KEYWORD else ""
        default = each.default.__name__ if inspect.isfunction(each.default) else repr(each.default)
        name = str(each).partition(":")[0].partition("=")[0]
        if name != "self":
            yield f"{title}() takes {name}{place}" + ("" if each.default is each.empty else f" = {default}")


if __name__ == "__main__":
    print(*surface(), sep="\n")
