"""Find the files that a user's commands name, and make the commands work in a task's folder."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from floodmark.common.errors import SettingsError
from floodmark.engines.archives import ENDINGS, Archive
from floodmark.jobs.scripts.words import Word, words_of

_EXPANDED = re.compile(r"[$`*?]")
_IN_THE_SHELL = {"case", "cd", "done", "elif", "esac", "exit", "export", "fi", "for", "read", "set", "until"}

_PYTHON = '"$FLOODMARK_PYTHON"'
_RUNNERS = {
    ".py": _PYTHON,
    ".sh": "sh",
    ".awk": "awk -f",
    ".sed": "sed -f",
    ".pl": "perl",
    ".rb": "ruby",
    ".js": "node",
    ".r": "Rscript",
}
_SYSTEM = (
    "/bin/",
    "/sbin/",
    "/usr/bin/",
    "/usr/sbin/",
    "/usr/local/bin/",
    "/usr/lib/",
    "/nix/",
    "/dev/",
    "/proc/",
)


class Shipment:
    """The files that go with a job, by their name in the task's folder, which is flat, as Hadoop's is."""

    def __init__(self, base: Path, files: Sequence[str], archives: Sequence[str] = ()) -> None:
        self.files: dict[str, Path] = {}
        self.archives: dict[str, Path] = {}
        self._base = base
        self._renamed: set[str] = set()
        for file in files:
            self._add("files", file, self.files)
        for archive in archives:
            if not self._add("archives", archive, self.archives).name.lower().endswith(ENDINGS):
                raise SettingsError(f"job: `archives` takes {', '.join(ENDINGS)}; found {archive!r}.")
        self._listed = set(self.files.values())

    def shipped(self) -> dict[str, Path | Archive]:
        return {**self.files, **{name: Archive(file) for name, file in self.archives.items()}}

    def _add(self, key: str, entry: str, into: dict[str, Path]) -> Path:
        """An entry may end in `#name`, to have another name in the task's folder."""
        file, mark, name = entry.rpartition("#")
        if not mark or os.path.exists(self._locate(entry)):
            file, name = entry, ""
        path = self._locate(file)
        if not os.path.exists(path):
            raise SettingsError(f"job: `{key}` names {file!r}, but {path} does not exist.")
        if self._locate(".").is_relative_to(path):
            raise SettingsError(
                f"job: `{key}` names {file!r}, which holds the whole project, so any change in it would "
                "count as a change of the job. Name the files or subfolders that the scripts need."
            )
        if "/" in name or name in (".", ".."):
            raise SettingsError(f"job: `{key}`: give a plain name after the # in {entry!r}.")
        self._renamed.add(name)
        name = name or path.name
        if (self.files | self.archives).get(name, path) != path:
            raise SettingsError(
                f"job: two of `{key}` are called {name!r}, and tasks get them in one folder. "
                "Rename one, or name their folders instead."
            )
        into[name] = path
        return path

    def add_command(self, role: str, command: str) -> str:
        """Ship what the command names, and return the command as a task must run it."""
        if not command.strip() or "\0" in command:
            raise SettingsError(f'job: the {role} must be a command, such as "{role}.py".')
        # The whole command may be one path with spaces in it, typed without quotes.
        if " " in command and os.path.isfile(self._locate(command)):
            command = shlex.quote(command)
        try:
            words = list(words_of(command))
        except ValueError:
            raise SettingsError(f"job: the {role} has an unmatched ', \" or \\: {command}") from None
        rewritten, copied = "", 0
        for word in words:
            top, is_program = os.path.normpath(word.value).partition("/")[0], word.place == "program"
            if top in self.archives or (top and top in self._renamed):
                is_file = is_program and top in self.files
                new = self._already_shipped(role, word.value, as_program=True) if is_file else None
            else:
                new = self._program(role, word.value) if is_program else self._argument(role, word)
            if new:
                rewritten, copied = rewritten + command[copied : word.start] + new, word.end
        return rewritten + command[copied:]

    def _program(self, role: str, word: str) -> str | None:
        """What a task must run in the word's place, or None if the word stays."""
        path = self._locate(word)
        if os.path.isfile(path) and path not in self._listed and _is_another_command(word, path):
            return None
        if not os.path.isfile(path):
            relative = "/" in word and not os.path.isabs(word)
            if (relative or _has_script_suffix(word)) and not _EXPANDED.search(word):
                return self._already_shipped(role, word, as_program=True)
            return None
        if os.path.exists(path.parent.parent / "pyvenv.cfg"):
            # A program of a virtual environment stops working if it is copied out of it.
            return shlex.quote(str(path))
        name = self._ship(word, path)
        return name and _run_script(name, path)

    def _argument(self, role: str, word: Word) -> str | None:
        path = self._locate(word.value)
        if os.path.isfile(path):
            name = self._ship(word.value, path)
            return shlex.quote(name) if name and name != word.value else None
        if word.place == "script" and _has_script_suffix(word.value) and not _EXPANDED.search(word.value):
            self._already_shipped(role, word.value, as_program=False)
        return None

    def _already_shipped(self, role: str, word: str, *, as_program: bool) -> str | None:
        """A command may also use the name that one of `files` has in the task's folder."""
        name = os.path.normpath(word)
        top, _, rest = name.partition("/")
        if top in self.files and os.path.isfile(self.files[top] / rest):
            return _run_script(name, self.files[top] / rest)
        if as_program and "/" not in word and shutil.which(word):
            return None
        raise SettingsError(
            f"job: the {role} names {word!r}, but there is no file {self._locate(word)}. "
            f"Relative paths start at {self._base}."
        )

    def _ship(self, word: str, path: Path) -> str | None:
        """The file's name in the task's folder, or None if each machine is expected to have its own."""
        for name, shipped in self.files.items():
            if path.is_relative_to(shipped):
                return (name / path.relative_to(shipped)).as_posix()
        if word.startswith(("/", "~")) and (
            str(path).startswith(_SYSTEM) or not (_has_script_suffix(word) or _shebang(path))
        ):
            return None
        name = path.name
        while name in self.files or name in self.archives:
            name = f"{len(self.files)}-{name}"
        self.files[name] = path
        return name

    def _locate(self, word: str) -> Path:
        return Path(os.path.abspath(self._base / os.path.expanduser(word)))


def _is_another_command(word: str, file: Path) -> bool:
    """Whether the shell knows a command of this bare name, other than the file itself."""
    if "/" in word:
        return False
    found = (shutil.which(word, path=folder) for folder in os.get_exec_path() if os.path.isabs(folder))
    return word in _IN_THE_SHELL or any(other and not file.samefile(other) for other in found)


def _has_script_suffix(word: str) -> bool:
    return os.path.splitext(word)[1].lower() in _RUNNERS and not re.search(r"[(){};]", word)


def _run_script(name: str, path: Path) -> str:
    """Name the interpreter, so that the script needs no execute bit and may have been saved on Windows."""
    words = _shebang(path)
    if words[:1] == ["/usr/bin/env"]:
        words = [word for word in words[1:] if word != "-S"]
    if words[:1] in (["python"], ["python3"]):
        runner = f"{_PYTHON} {shlex.join(words[1:])}"
    else:
        runner = shlex.join(words) or _RUNNERS.get(path.suffix.lower(), "")
    return f"{runner.strip()} {shlex.quote(f'./{name}')}".lstrip()


def _shebang(path: Path) -> list[str]:
    try:
        with path.open("rb") as stream:
            line = stream.readline(512).decode("utf-8-sig", errors="replace")
    except OSError as error:
        raise SettingsError(f"job: cannot read {path}: {error.strerror}.") from error
    return line[2:].split() if line.startswith("#!") else []
