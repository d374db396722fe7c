"""The same flags give the same part files from `floodmark streaming`, on both engines, as from Hadoop."""

import random
import shlex
import subprocess
from typing import NamedTuple

import pytest

from floodmark.engines.hadoop.commands import Commands
from tests.support.cluster import BIN, WEBHDFS
from tests.support.command import floodmark

HADOOP = str(BIN / "hadoop")
ON_YARN = ["--engine", "hadoop", "--hadoop", HADOOP, "--webhdfs", WEBHDFS, "--dump"]
LIB = "org.apache.hadoop.mapred.lib"
SUM = r"""#!/usr/bin/env python3
import itertools, sys
pairs = (line.rstrip("\n").split("\t") for line in sys.stdin)
for key, group in itertools.groupby(pairs, lambda pair: pair[0]):
    print(key, sum(int(value or 1) for _, value in group), sep="\t")
"""
NUMBERS = ["-10", "-9.5", "-9.25", "-1", "-.5", "0", ".05", "0.5", "1", "02", "9", "10", "10.01", "100"]
WORDS = ["a", "ab", "b", "B", "é", "日本", "a b", "😀", "zebra"]


def shuffled(lines):
    random.Random(1).shuffle(lines := list(lines))
    return lines


class Case(NamedTuple):
    flags: str
    lines: list[str]
    """No two have keys that the comparator takes for equal, since Hadoop leaves their order open."""


CASES = {
    "a secondary sort, by the old names": Case(
        "-D stream.num.map.output.key.fields=2 -D mapred.text.key.partitioner.options=-k1,1 "
        f"-D mapred.output.key.comparator.class={LIB}.KeyFieldBasedComparator "
        "-D 'mapred.text.key.comparator.options=-k1,1 -k2,2nr' -D mapred.reduce.tasks=3 "
        f"-mapper cat -partitioner {LIB}.KeyFieldBasedPartitioner",
        shuffled(f"{word}\t{number}\tv\t" for word in WORDS for number in NUMBERS),
    ),
    "separators and positions, by the new names": Case(
        "-D stream.map.output.field.separator=: -D stream.num.map.output.key.fields=3 "
        "-D mapreduce.map.output.key.field.separator=: "
        "-D mapreduce.partition.keypartitioner.options=-k2.2,3.1 "
        "-D mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapreduce.lib.partition."
        "KeyFieldBasedComparator -D 'mapreduce.partition.keycomparator.options=-r -k 3 -k2.2,2 -k1,1n' "
        "-D stream.reduce.input.field.separator== -D stream.reduce.output.field.separator=: "
        "-D stream.num.reduce.output.key.fields=2 -D 'mapreduce.output.textoutputformat.separator= -> ' "
        f"-mapper cat -reducer cat -numReduceTasks 2 -partitioner {LIB}.KeyFieldBasedPartitioner",
        shuffled(f"{number}:x{one}:{other}:v" for number in NUMBERS for one in WORDS[:4] for other in WORDS),
    ),
    "a combiner, and a partitioner with no options": Case(
        "-files sum.py#add -mapper cat -combiner add -reducer add -jobconf mapreduce.job.reduces=4 "
        f"-partitioner {LIB}.KeyFieldBasedPartitioner",
        shuffled(WORDS * 7),
    ),
    "a combiner before the identity, and the oldest partitioner option": Case(
        "-D num.key.fields.for.partition=1 -D 'map.output.key.field.separator= ' -file sum.py -mapper cat "
        f"-combiner sum.py -reducer {LIB}.IdentityReducer -numReduceTasks 3 "
        f"-partitioner {LIB}.KeyFieldBasedPartitioner",
        shuffled(f"{one} {other}\t2" for one in WORDS for other in WORDS * 2),
    ),
    "aggregate": Case(
        "-mapper cat -reducer aggregate -numReduceTasks 2",
        [
            *(f"LongValue{kind}:n{kind}\t{n}" for kind in ("Sum", "Max", "Min") for n in (3, -40, 2**40)),
            *(f"StringValue{kind}:s{kind}\t{word}" for kind in ("Max", "Min") for word in [*WORDS, "\uff21"]),
            *(f"doublevaluesum:d:{n}\t{n}" for n in ("1e7", "123456789.5", "0.0001", "0.25", "-3", "0") * 2),
            *(
                f"{kind}:{kind}\t{word}"
                for kind in ("UniqValueCount", "ValueHistogram")
                for word in "abbccccd"
            ),
            "ValueHistogram:ValueHistogram\te\t20",
        ],
    ),
    "no reducer, with variables": Case(
        "-D 'stream.map.output.field.separator= ' -D mapred.textoutputformat.separator=, -D my.word=mine "
        """-mapper 'sh -c "cat; echo $my_word $OTHER"' -cmdenv OTHER=x=y -reducer NONE""",
        ["one two three", "two  spaces", "alone"],
    ),
    "the identity mapper": Case(
        f"-D stream.num.map.output.key.fields=2 -inputformat KeyValueTextInputFormat "
        f"-mapper {LIB}.IdentityMapper -reducer cat -numReduceTasks 2",
        shuffled(f"{word}\t{number}\tv" for word, number in zip(WORDS, NUMBERS, strict=False)),
    ),
}


MEAN = r"""#!/usr/bin/env python3
import itertools, sys
pairs = (line.rstrip("\n").split("\t") for line in sys.stdin)
for key, group in itertools.groupby(pairs, lambda pair: pair[0]):
    values = [int(value) for _, value in group]
    print(key, sum(values) / len(values), sep="\t")
"""
AMOUNTS = shuffled(f"{word}{n % 3}\t{n * n % 97}" for n, word in enumerate(WORDS * 20))
OVER_ALL = {
    "a mean, by several reducers": Case(
        "-file mean.py -mapper cat -reducer mean.py -numReduceTasks 3", AMOUNTS
    ),
    "a top ten": Case(
        "-file sum.py -mapper cat -combiner sum.py "
        """-reducer 'sh -c "./sum.py | LC_ALL=C sort -k2,2nr | head"'""",
        [line.replace(" ", "") for line in AMOUNTS if line.isascii()],
    ),
    "a secondary sort": (case := CASES["a secondary sort, by the old names"])._replace(
        flags=f"{case.flags} -reducer 'awk !seen[$1]++'"
    ),
}


def parts(folder):
    return [text for file in sorted(folder.glob("part-*")) if (text := file.read_text())]


def by_hadoop(case, folder):
    for name, text in (("sum.py", SUM), ("mean.py", MEAN)):
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    (folder / "in").mkdir()
    (folder / "in" / "lines").write_text("".join(f"{line}\n" for line in case.lines))
    # Hadoop's local runner has the same classes as a task on YARN, and takes a third of the time.
    alone = ["-Dmapreduce.framework.name=local", "-Dfs.defaultFS=file:///", f"-Dhadoop.tmp.dir={folder}/tmp"]
    jar = Commands(HADOOP, None, {}).streaming_jar
    command = [HADOOP, "jar", jar, *alone, *shlex.split(case.flags), "-input", "in", "-output", "plain"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    expected = [text.replace("alone,\n", "alone\n") for text in parts(folder / "plain")]
    assert expected
    return expected


@pytest.mark.cluster
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_both_engines_give_what_hadoop_gives(case, tmp_path, hdfs):
    flags, expected = shlex.split(case.flags), by_hadoop(case, tmp_path)
    floodmark("streaming", *flags, "-input", "in", "-output", "local", cwd=tmp_path)
    assert parts(tmp_path / "local" / "results") == expected

    places = ["-input", f"file://{tmp_path}/in", "-output", hdfs.url.removeprefix("hdfs://")]
    assert floodmark("streaming", *flags, *places, *ON_YARN, cwd=tmp_path).stdout == "".join(expected)


@pytest.mark.cluster
@pytest.mark.parametrize("name", OVER_ALL)
def test_two_batches_give_what_one_job_gives(name, tmp_path, hdfs):
    case = OVER_ALL[name]
    flags, expected = shlex.split(case.flags), by_hadoop(case, tmp_path)
    places = ["-input", f"file://{tmp_path}/in", "-output", hdfs.url.removeprefix("hdfs://")]
    for file, lines, large in (
        ("lines", case.lines[:20], []),
        ("more", case.lines[20:], ["--max-copy", "1"]),
    ):
        for old in (tmp_path / "in").iterdir():
            old.unlink()
        (tmp_path / "in" / file).write_text("".join(f"{line}\n" for line in lines))
        floodmark("streaming", *flags, "-input", "in", "-output", "local", cwd=tmp_path)
        done = floodmark("streaming", *flags, *places, *ON_YARN, *large, cwd=tmp_path)
    assert parts(tmp_path / "local" / "results") == expected
    assert done.stdout == "".join(expected)
    assert done.stderr.count("application_") == 2, "the mapper and the reducer each ran on YARN"
