"""The words of a shell command that may name a file, and where each stands in the command's text."""

import io
import os
import re
import shlex
from collections.abc import Iterator
from typing import Literal, NamedTuple

_SEPARATORS = " \t\r\n|&;<>()"
_OPERATOR = re.compile(r"[<>]&|[^ \t\r]")
_BEFORE_A_PROGRAM = {"|", "&", ";", "(", "\n", "{", "!", "if", "then", "else", "while", "do", "exec", "env"}
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_FLAG = re.compile(r"--?[\w-]+=")
_INTERPRETER = re.compile(
    r"python[\d.]*|\$\{?FLOODMARK_PYTHON\}?|(ba|da|z)?sh|[gm]?awk|sed|perl|ruby|node|Rscript"
)


class Word(NamedTuple):
    value: str
    """Without its quotes. Of `--flag=value`, only the value."""
    start: int
    end: int
    place: Literal["program", "script", "argument"]
    """A script is the first argument of an interpreter, after any flags."""


def words_of(command: str) -> Iterator[Word]:
    """Leaves out keywords, assignments and files that are written. Raises ValueError for an open quote."""
    has_program = awaits_script = False
    before = ""
    for operators, value, start, end in _tokens(command):
        text, before = command[start:end], operators[-1] if operators else before
        has_program = has_program and _BEFORE_A_PROGRAM.isdisjoint(operators)
        is_syntax = not has_program and (text in _BEFORE_A_PROGRAM or _ASSIGNMENT.match(text))
        if is_syntax or before in (">", ">&", "<&"):
            pass
        elif not has_program and before != "<":
            has_program, awaits_script = True, bool(_INTERPRETER.fullmatch(os.path.basename(value)))
            yield Word(value, start, end, "program")
        elif flag := _FLAG.match(text):
            yield Word(value[flag.end() :], start + flag.end(), end, "argument")
        else:
            is_script = awaits_script and before not in ("-c", "-e", "-m")
            awaits_script = awaits_script and text.startswith("-")
            yield Word(value, start, end, "script" if is_script else "argument")
        before = text


def _tokens(command: str) -> Iterator[tuple[list[str], str, int, int]]:
    """Each word, after the operators that precede it and with its start and end.

    The positions let a caller replace one word and keep the rest as typed, which a job's fingerprint needs.
    To get them, shlex is told that operators are spaces: it then stops one character past each word.
    """
    shlex.split(command)  # Only to refuse a final backslash, which would escape the space added below.
    source = io.StringIO(command + " ")
    lexer = shlex.shlex(source, posix=True)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = _SEPARATORS, True, ""
    end = 0
    for value in lexer:
        start = len(command) - len(command[end:].lstrip(_SEPARATORS))
        operators, end = _OPERATOR.findall(command, end, start), source.tell() - 1
        yield operators, value, start, end
