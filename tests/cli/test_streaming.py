"""`floodmark streaming` takes the flags of `hadoop jar hadoop-streaming.jar`."""

import shlex
import shutil
import tomllib

import pytest

from floodmark import Pipeline
from floodmark.engines.local.key_fields import rank, spans_of
from tests.support.cluster import WEBHDFS
from tests.support.command import floodmark

LIB = "org.apache.hadoop.mapred.lib"
MAP = "import sys\nfor line in sys.stdin:\n    for word in line.split():\n        print(word, 1, sep='\\t')\n"
REDUCE = r"""awk -F'\t' '{n[$1] += $2} END {for (k in n) print k "\t" n[k]}' | LC_ALL=C sort"""
WORD_COUNT = "-D mapreduce.job.reduces=2 -files map.py,red.sh -mapper map.py -combiner red.sh -reducer red.sh"


@pytest.fixture
def streaming(landing):
    (landing.folder / "map.py").write_text(MAP)
    (landing.folder / "red.sh").write_text(REDUCE)

    def run(flags, places="-input in -output out", status=0):
        return landing.command("streaming", *shlex.split(f"{flags} {places}"), status=status)

    return run


def in_order(landing):
    return [file.read_text() for file in sorted(landing.results().iterdir())]


def test_one_changed_word_makes_a_job_incremental(landing, streaming):
    landing.put("monday", "a b a\n")
    first = streaming(f"hadoop-streaming.jar {WORD_COUNT}")
    assert f"Results are in {landing.output}/results/." in first.stderr
    assert "--per-batch" in first.stdout
    landing.put("tuesday", "b\n")
    assert streaming(WORD_COUNT).stderr == ""
    assert landing.lines() == ["a\t2", "b\t2"]


def test_the_printed_settings_carry_on_where_the_flags_stopped(landing, streaming):
    flags = f"{WORD_COUNT} --merge red.sh -Dmapred.job.queue.name=etl -D my.limit=3 -cmdenv A=b --settle 0"
    landing.put("monday", "a b a\n")
    printed = streaming(f"{flags} --print-settings").stdout
    assert not landing.output.exists()
    streaming(flags)
    (landing.folder / "floodmark.toml").write_text(printed)
    landing.put("tuesday", "b\n")
    landing.command("run", status=0)
    assert landing.lines() == ["a\t2", "b\t2"]
    settings = tomllib.loads(printed)["pipelines"]["streaming"]
    assert settings["hadoop_properties"] == {"mapred.job.queue.name": "etl"}
    assert settings["job"]["properties"] == {"my.limit": "3"}
    streaming(flags.replace("etl", "other"))
    assert "changed" in streaming(flags.replace("limit=3", "limit=4"), status=2).stderr


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-mapper cat", "a\nb\t2\nb\t3\t\n"),
        (f"-mapper cat -reducer {LIB}.IdentityReducer", "a\nb\t2\nb\t3\t\n"),
        ("-mapper cat -reducer NONE", "b\t3\t\na\nb\t2\n"),
        ("-mapper cat -reducer wc -numReduceTasks 0", "b\t3\t\na\nb\t2\n"),
        (f"-mapper {LIB}.IdentityMapper -reducer 'wc -l'", "3\n"),
        ("""-mapper 'sed s/^/|$0/' -reducer NONE""", "|$0b\t3\t\n|$0a\n|$0b\t2\n"),
        ("-mapper 'sed s/.*/LongValueSum:n\\t2/' -reducer aggregate", "n\t6\n"),
        ("-D stream.non.zero.exit.is.failure=false -mapper \"sh -c 'grep a; exit 3'\"", "a\n"),
    ],
)
def test_hadoops_defaults_and_words(landing, streaming, flags, expected):
    landing.put("lines", "b\t3\t\na\nb\t2\n")
    streaming(flags)
    assert in_order(landing) == [expected]


def test_each_file_gets_a_mapper_of_its_own_so_that_it_can_skip_a_header(landing, streaming):
    landing.put("one.csv", "header\n1\n")
    landing.put("two.csv", "header\n2\n")
    streaming("-mapper 'sed 1d' -reducer NONE")
    landing.append("two.csv", "3\n")
    streaming("-mapper 'sed 1d' -reducer NONE")
    assert landing.lines() == ["1", "2", "3"]


SECONDARY = {
    "stream.num.map.output.key.fields": "2",
    "mapred.output.key.comparator.class": f"{LIB}.KeyFieldBasedComparator",
    "mapred.text.key.comparator.options": "-k1,1 -k2,2nr",
}


def test_the_local_engine_heeds_hadoop_properties_for_a_users_job_and_not_for_a_built_in_one(landing):
    landing.put("scores", "b\t9\tx\na\t9\tx\na\t10\tx\na\t-1.5\tx\n")
    landing.run(job={"mapper": "cat", "reducer": "cat"}, hadoop_properties=SECONDARY)
    assert in_order(landing) == ["a\t10\tx\na\t9\tx\na\t-1.5\tx\nb\t9\tx\n"]
    shutil.rmtree(landing.output)
    landing.put("scores", "ann;bob;2014-02-01\n")
    landing.run(hadoop_properties=SECONDARY | {"textinputformat.record.delimiter": ";"})
    assert landing.counts() == {("ann", "bob", "2014-02-01"): 1}


@pytest.mark.parametrize(
    ("options", "keys"),
    [
        ("-n", ["-10", "-9.5", "-9.25", "-.5", "-0", "x", ".05", "0.5", "02", "10", "10.01"]),
        ("-k2,2r -k1,1", ["a,bb", "a,b", "b,b", "a,a", "a"]),
        ("-rn", ["10", "9"]),
        ("-k1.2,1.3 -k2", ["z", "za", "aab,a", "zabz,b"]),
    ],
)
def test_keys_rank_as_hadoops_comparator_has_them(options, keys):
    ranks = [rank(key.encode(), spans_of(options), b",") for key in keys]
    assert ranks == sorted(set(ranks))


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("-mapper cat -D textinputformat.record.delimiter=x", "textinputformat.record.delimiter"),
        ("-mapper cat -D mapred.output.value.groupfn.class=a.B", "groupfn"),
        ("-mapper cat -D stream.map.output=typedbytes", "typedbytes"),
        ("-mapper cat -D mapred.max.map.failures.percent=5", "failures.percent"),
        ("-mapper cat -D stream.num.map.output.key.fields=two", "takes a number"),
        ("-mapper cat -partitioner com.example.Mine", "com.example.Mine"),
        (
            f"-mapper cat -partitioner {LIB}.KeyFieldBasedPartitioner "
            "-D mapred.text.key.partitioner.options=-kx",
            "-kx",
        ),
        (f"-mapper {LIB}.TokenCountMapper", "Java class"),
        ("", "offset"),
        ("-mapper cat -conf site.xml", "-conf"),
        ("-mapper cat -inputformat SequenceFileInputFormat", "-inputformat"),
        ("-mapper cat -reducr cat", "-reducer"),
        ("-mapper cat -mapper cat", "only once"),
        ("-mapper cat -numReduceTasks many", "many"),
        ("-mapper cat -cmdenv A", "NAME=VALUE"),
        ("-mapper cat -files hdfs:///m.py", "hadoop fs -get"),
        ("-mapper cat -archives map.py", ".zip"),
        ("-mapper cat -files map.py#../x", "plain name"),
    ],
)
def test_what_would_give_other_results_than_hadoop_is_refused(landing, streaming, flags, named):
    landing.put("lines", "a\n")
    assert named in streaming(flags, status=2).stderr
    assert not (landing.output / "batches").exists()


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_files_and_archives_arrive_under_their_names(landing, streaming, form):
    for folder, text in (("data", "packed"), ("lib", "shipped"), (".", "stray")):
        (landing.folder / folder).mkdir(exist_ok=True)
        (landing.folder / folder / "word").write_text(f"{text}\n")
    archive = shutil.make_archive(landing.folder / "words", form, landing.folder / "data")
    (landing.folder / "data" / "word").write_text("not packed\n")
    landing.put("lines", "a\n")
    streaming(f"-archives {archive}#data -files lib/word,lib/word#other -mapper 'cat word other data/word'")
    assert landing.lines() == ["packed", "shipped", "shipped"]


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ("-input in/a -input in/b/2.log", "a/1.log a/x/1.txt b/2.log"),
        ("-input in/a/1.log in/b/2.log", "a/1.log b/2.log"),
        ("-input in/a/1.log", "a/1.log"),
        ("-input in/a,in/a/x", "a/1.log a/x/1.txt"),
        ("-input 'in/*/*.log'", "a/1.log b/2.log g[1]/3.log"),
        ("-input 'in/{a/x,b}/[^3]*'", "a/x/1.txt b/2.log"),
        ("-input 'in/g\\[1\\]' -input 'i?/b'", "b/2.log g[1]/3.log"),
        ("-input 'in/nothing-yet*'", ""),
    ],
)
def test_input_takes_files_folders_lists_and_globs(landing, streaming, inputs, expected):
    for name in ("a/1.log", "a/x/1.txt", "a/_SUCCESS", "b/2.log", "g[1]/3.log", "top.log"):
        landing.put(name, f"{name}\n")
    for _ in range(2):
        streaming("-mapper cat", f"{inputs} -output out")
        assert landing.lines() == expected.split()


@pytest.mark.cluster
def test_with_a_namenode_bare_paths_are_files_and_globs_in_hdfs(landing, streaming, hdfs, hdfs_folder):
    for name in ("a.log", "b.log", "c.txt"):
        hdfs.write(name, [f"{name}\n".encode()])
    for pattern, expected in (("a.log", ["a.log"]), ("*.log", ["a.log", "b.log"])):
        streaming(
            f"-mapper cat --webhdfs {WEBHDFS}",
            f"-input {hdfs_folder}/{pattern} -output file://{landing.output}",
        )
        assert landing.lines() == expected


def test_a_further_input_counts_nothing_twice(landing, streaming):
    landing.put("a/1", "one\n")
    landing.put("b/1", "two\n")
    streaming("-mapper cat", "-input in/a -output out")
    streaming("-mapper cat", "-input in/a -input in/b -output out")
    assert landing.lines() == ["one", "two"]


def test_a_mistyped_input_and_one_that_holds_the_output_are_named(landing, streaming):
    assert "typo" in streaming("-mapper cat", "-input in -input typo -output out", status=1).stderr
    assert "inside the input" in streaming("-mapper cat", "-input '*' -output out", status=2).stderr


def test_why_names_the_globs_that_leave_a_file_out(landing):
    landing.put("notes.txt", "a\n")
    pipeline = Pipeline({"mapper": "cat"}, ["in/*.log"], "out", base=landing.folder)
    assert pipeline.why("notes.txt")[0].reason == "it is none of *.log"


def test_the_help_needs_no_other_flag():
    assert "-numReduceTasks" in floodmark("streaming", "--help").stdout


def test_the_merge_command_gets_the_properties_that_the_reducer_gets(landing, streaming):
    landing.put("monday", "a\nb\nc\n")
    (landing.folder / "top.sh").write_text('head -n "${my_limit:-1}" | cut -f1')
    streaming("-D my.limit=2 -mapper cat -reducer top.sh --merge top.sh")
    assert landing.lines() == ["a", "b"]


@pytest.mark.parametrize(
    "place", ["out", "out/", "out/part-*", "out/*", "out/batches out/ledger.sqlite out/results", "other,out"]
)
def test_a_second_step_follows_the_results_of_the_first(landing, streaming, place):
    (landing.folder / "other").mkdir()
    for text in ("a\n", "a\nb\n"):
        landing.put("a", text)
        streaming("-mapper cat -reducer NONE")
        streaming("-mapper cat", f"-input {place} -output next")
        assert [file.read_text() for file in (landing.folder / "next/results").iterdir()] == [text]
    assert "`-input out`" in streaming("-mapper cat", "-input out/part-00000 -output x", status=2).stderr


def test_aggregate_is_refused_as_a_merge_command_before_any_work(landing, streaming):
    landing.put("monday", "LongValueSum:a\t1\n")
    said = streaming("-mapper cat -reducer aggregate --merge aggregate", status=2).stderr
    assert "`aggregate` cannot merge" in said
