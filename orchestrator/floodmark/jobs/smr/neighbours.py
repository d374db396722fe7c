"""The files that belong to a job: the modules beside it that it imports, and those that the user names."""

import ast
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from floodmark.common.errors import SettingsError


def files_of(job: Path, named: Iterable[Path] = ()) -> dict[str, Path]:
    """The files by their path from the job's folder. It parses the job, so imports in functions count."""
    folder = job.parent
    found: dict[str, Path] = {}
    pending = [job]
    for path in named:
        path = Path(os.path.abspath(path))
        if not path.exists() or folder not in path.parents:
            raise SettingsError(f"`files` names {path}, which is no file or folder inside {folder}.")
        pending += _inside(path, "*")
    while pending:
        file = pending.pop()
        name = file.relative_to(folder).as_posix()
        if name not in found:
            found[name] = file
            if file == job or file.suffix == ".py":
                pending += [module for each in _imports(file) for module in _modules(folder, each)]
    return dict(sorted(found.items()))


def _imports(file: Path) -> Iterator[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return  # Running the job reports it.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module


def _modules(folder: Path, name: str) -> list[Path]:
    """A package counts whole, which covers its relative imports."""
    top = folder / name.partition(".")[0]
    return _inside(top, "*.py") + _inside(top.with_suffix(".py"), "*.py")


def _inside(path: Path, pattern: str) -> list[Path]:
    if not path.is_dir():
        return [path] if path.is_file() and path.match(pattern) else []
    return [file for file in path.rglob(pattern) if file.is_file() and "__pycache__" not in file.parts]
