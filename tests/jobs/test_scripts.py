import datetime
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest

from floodmark.common.errors import JobFailed, SettingsError
from floodmark.engines.base import Source, Work
from floodmark.engines.local import LocalEngine
from floodmark.jobs.base import Total
from floodmark.jobs.scripts import ScriptJob
from floodmark.storage.local import LocalStorage

EXAMPLE = Path(__file__).parents[2] / "examples" / "word-count"
UPPER = "import sys\nsys.stdout.write(sys.stdin.read().upper())\n"
SUM = "awk -F'\\t' '{ n[$1] += $2 } END { for (k in n) print k \"\\t\" n[k] }'"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


class Project:
    def __init__(self, folder):
        self._folder = folder
        self.base = folder / "my project"
        self.base.mkdir()

    def save(self, files):
        for name, text in files.items():
            (self.base / name).parent.mkdir(exist_ok=True)
            (self.base / name).write_bytes(text.encode())

    def job(self, options=None, **spec):
        return ScriptJob(spec, options or {}, self.base)

    def parts(self, job, texts):
        storage = LocalStorage(self._new_folder())
        sources = []
        for number, text in enumerate(texts):
            storage.write(f"f{number}", [text.encode()])
            sources.append(Source(f"f{number}", len(text.encode()), len(text.encode())))
        work = Work(storage, sources, LocalStorage(self._new_folder()), "work", self._new_folder())
        return job.run(LocalEngine(2), work).parts

    def output(self, job, *texts):
        return "".join(part.storage.local_path(part.path).read_text() for part in self.parts(job, texts))

    def total(self, job, *batches):
        partials = []
        for texts in batches:
            folder = self._new_folder()
            assert list(job.totals.partial(self.parts(job, texts), folder, False, None)) == []
            assert [file.name for file in folder.iterdir()] == ["total"]
            partials.append(folder / "total")
        total = partials[0] if len(partials) == 1 else self._new_folder() / "total"
        if len(partials) != 1:
            job.totals.merge(partials, total, None)
        storage = LocalStorage(self._new_folder())
        work = Work(storage, [], storage, "work", self._new_folder())
        results = job.totals.final(Total("total", total), LocalEngine(2), work).files
        assert list(results) == ["part-total"]
        return results["part-total"].read_text()

    def _new_folder(self):
        return Path(tempfile.mkdtemp(dir=self._folder))


@pytest.mark.parametrize(
    ("mapper", "files"),
    [
        ("m.py", {"m.py": UPPER}),
        ("./m.py", {"m.py": "#!/usr/bin/env python\n" + UPPER}),
        ("m.py", {"m.py": "\ufeff#!/usr/bin/env python3\r\n" + UPPER.replace("\n", "\r\n")}),
        ("cat|LC_ALL=C s/m.py 2>&1", {"s/m.py": UPPER}),
        ("python -u ../'my project'/m.py", {"m.py": UPPER}),
        ("python3 s/m.py --x 'a b'", {"s/m.py": UPPER + "assert sys.argv[1:] == ['--x', 'a b']"}),
        ("my mapper.py", {"my mapper.py": UPPER}),
        ("'{base}/m.py'", {"m.py": UPPER}),
        ("{python} m.py", {"m.py": UPPER}),
        ("a/m.py | b/m.py", {"a/m.py": UPPER, "b/m.py": "print(input().strip('-'))"}),
        ("up", {"up": "#!/bin/sh\ntr a-z A-Z\n"}),
        ("up", {"up": "tr a-z A-Z\n"}),
        ("up.awk", {"up.awk": "{ print toupper($0) }"}),
        ("sed --file=s/up.sed", {"s/up.sed": "y/abc/ABC/"}),
        ("awk '{ print toupper($0) } # m.py'", {}),
        ("grep -v missing.py | /usr/bin/env tr a-z A-Z", {}),
        ('while read -r line; do echo "$line" | m.py; done', {"m.py": UPPER}),
    ],
)
def test_a_command_works_as_people_write_it_even_under_cron(project, monkeypatch, mapper, files):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    project.save(files)
    mapper = mapper.replace("{base}", str(project.base)).replace("{python}", sys.executable)

    assert project.output(project.job(mapper=mapper), "abc\n") == "ABC\n"


@pytest.mark.parametrize("mapper", ["sort", "cat|LC_ALL=C sort", 'while read l; do echo "$l"; done | sort'])
def test_a_stray_file_with_a_commands_name_does_not_change_the_job(project, mapper):
    before = project.job(mapper=mapper).fingerprint
    project.save(dict.fromkeys(["sort", "cat", "read", "echo", "done"], "#!/bin/sh\necho stray\n"))

    assert project.output(project.job(mapper=mapper), "b\na\n") == "a\nb\n"
    assert project.job(mapper=mapper).fingerprint == before


@pytest.mark.parametrize("spec", [{"mapper": "./sort"}, {"mapper": "sort", "files": ["sort"]}])
def test_a_script_with_a_commands_name_runs_if_it_is_asked_for(project, spec):
    project.save({"sort": "#!/bin/sh\necho mine\n"})

    assert project.output(project.job(**spec), "a\n") == "mine\n"


def test_a_script_is_shipped_even_if_its_folder_is_on_the_path(project, monkeypatch):
    project.save({"up": "#!/bin/sh\ntr a-z A-Z\n"})
    (project.base / "up").chmod(0o755)
    under_cron = project.job(mapper="up").fingerprint
    monkeypatch.setenv("PATH", f"{project.base}:/usr/bin:/bin")

    assert project.job(mapper="up").fingerprint == under_cron


@pytest.mark.parametrize("mapper", ["s/m.py", "m.py", "python3 m.py"])
def test_a_module_is_found_only_if_it_is_in_files(project, mapper):
    project.save({"s/m.py": "import helper", "s/helper.py": UPPER})

    assert project.output(project.job(mapper=mapper, files=["s/m.py", "s/helper.py"]), "a\n") == "A\n"
    with pytest.raises(JobFailed, match="No module named 'helper'"):
        project.output(project.job(mapper=mapper, files=["s/m.py"]), "a\n")


def test_a_script_in_a_shipped_folder_keeps_its_neighbours(project):
    project.save({"s/m.py": "import helper", "s/helper.py": UPPER})

    assert project.output(project.job(mapper="s/m.py", files=["s"]), "a\n") == "A\n"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"mapper": "nope.py"}, "the mapper names 'nope.py', but there is no file"),
        ({"mapper": "./nope"}, "no file"),
        ({"mapper": "/no/where.py"}, "no file /no/where.py"),
        ({"mapper": "cat", "reducer": "cat | python3 -u nope.py"}, "the reducer names 'nope.py'"),
        ({"mapper": "cat", "merge": "awk -f nope.awk"}, "the merge names 'nope.awk'"),
        ({"mapper": "awk '{"}, "unmatched '"),
        ({"mapper": " "}, "must be a command"),
        ({"reducer": "cat"}, "mapper"),
        ({"mapper": "cat", "reduce": "cat"}, "Did you mean 'reducer'"),
        ({"mapper": "cat", "reducers": 0}, "reducers"),
        ({"mapper": "cat", "encoding": "hex"}, "unknown `encoding`"),
        ({"mapper": "cat", "files": ["nope"]}, "does not exist"),
        ({"mapper": "cat", "files": ["."]}, "whole project"),
        ({"mapper": "cat", "files": ["a/x", "b/x"]}, "two of `files` are called 'x'"),
    ],
)
def test_wrong_settings_are_refused_with_the_cause(project, spec, message):
    project.save({"a/x": "", "b/x": ""})

    with pytest.raises(SettingsError, match=message):
        project.job(**spec)


def test_options_reach_every_script_as_variables(project):
    options = {"min-length": 3, "text": "a 'b' $c", "on": True, "day": datetime.date(2024, 2, 29), "l": ["x"]}
    show = "printenv " + " ".join(
        f"FLOODMARK_OPTION_{key}" for key in ["MIN_LENGTH", "TEXT", "ON", "DAY", "L"]
    )

    assert (
        project.output(project.job(options, mapper=show), "x\n") == "3\na 'b' $c\ntrue\n2024-02-29\n[\"x\"]\n"
    )
    assert project.total(project.job(options, mapper="cat", merge=show), ["x\n"]).startswith(
        "2024-02-29\n3\n"
    )


@pytest.mark.parametrize("options", [{"a-b": 1, "a_b": 2}, {"a": "\0"}, {"a": "x" * 200_000}])
def test_options_that_cannot_be_variables_are_refused(project, options):
    with pytest.raises(SettingsError, match="options: "):
        project.job(options, mapper="cat")


def test_the_fingerprint_follows_scripts_files_and_options_but_not_the_folder(project):
    def fingerprint(options=None):
        return project.job(options, mapper="m.py --stop=stop.txt 2>>log", files=["lib"]).fingerprint

    project.save({"m.py": "", "stop.txt": "", "lib/a.py": ""})
    seen = [fingerprint()]
    for name in ["m.py", "stop.txt", "lib/a.py"]:
        project.save({name: "# changed"})
        seen.append(fingerprint())
    assert len({*seen, fingerprint({"n": 1})}) == 5

    project.save({"log": "written", "other.py": ""})
    project.base = project.base.rename(project.base.with_name("moved"))
    assert fingerprint() == seen[-1]
    assert fingerprint({"n": 1}) == fingerprint({"n": "1"})


def test_a_mapper_that_asks_for_its_file_gets_one_file(project):
    project.save({"m.py": "import os\nprint(os.environ['mapreduce_map_input_file'][-2:])"})

    assert project.output(project.job(mapper="m.py"), "a", "b") == "f0\nf1\n"
    assert project.output(project.job(mapper='basename "$map_input_file"'), "a", "b") == "f0\nf1\n"
    assert project.output(project.job(mapper="m.py", pack=True), "a", "b") == "f0\n"


SKIPS_A_HEADER = "import sys\nnext(sys.stdin)\nsys.stdout.writelines(sys.stdin)\n"


@pytest.mark.parametrize(
    ("mapper", "script"),
    [
        ("tail -n +2", ""),
        ("sed 1d", ""),
        ("awk 'NR > 1'", ""),
        ("awk 'FNR==1 { next } 1'", ""),
        ("m.py", SKIPS_A_HEADER),
        ("m.py", "import sys\nheader = sys.stdin.readline()\nprint(sys.stdin.read(), end='')"),
        ("m.py", "import csv, sys\nfor row in csv.DictReader(sys.stdin):\n    print(row['name'])"),
        ("m.py", "import csv, sys\nrows = csv.reader(sys.stdin)\nnext(rows, None)\nprint(*next(rows))"),
        ("m.py", "import sys\nsys.stdout.writelines(sys.stdin.readlines()[1:])"),
        ("m.py", "import sys, itertools\nsys.stdout.writelines(itertools.islice(sys.stdin, 1, None))"),
        ("m.py", "import sys\nfor i, line in enumerate(sys.stdin):\n    if i > 0: print(line, end='')"),
        ("m.py", "import sys\nfirst = True\nfor x in sys.stdin:\n if not first: print(x[:-1])\n first = 0"),
        ("m.py", "import sys\n# pandas.read_csv(sys.stdin)\nprint(sys.stdin.read()[5:], end='')"),
    ],
    ids=range(13),
)
def test_a_mapper_that_reads_a_header_gets_one_whole_file(project, mapper, script):
    project.save({"m.py": script})
    job = project.job(mapper=mapper)

    assert project.output(job, "name\nann\n", "name\nbob\n", "name\ncy\n") == "ann\nbob\ncy\n"
    assert not job.examine(b"name\nann\n", False).splittable


def test_no_file_is_cut_for_a_mapper_that_reads_a_header_although_pack_is_set_to_false(project):
    assert not project.job(mapper="tail -n +2", pack=False).examine(b"name\nann\n", False).splittable


def test_a_mapper_that_reads_a_header_loses_no_line_of_a_file_that_grows(landing):
    landing.put("a", "name\nann\n")
    landing.run(job={"mapper": "tail -n +2"})
    landing.append("a", "bob\ncy\n")
    landing.run(job={"mapper": "tail -n +2"})

    assert landing.lines() == ["ann", "bob", "cy"]


@pytest.mark.parametrize(
    "spec",
    [
        {"mapper": "tail -n +2", "pack": True},
        {"mapper": "awk 'NR > 10'"},
        {"mapper": "cat", "reducer": "skip.py"},
        {"mapper": "named.py"},
    ],
    ids=["asked for", "another number", "in the reducer", "fields are named"],
)
def test_other_mappers_still_get_a_grown_files_new_lines_alone(project, spec):
    project.save({"skip.py": SKIPS_A_HEADER, "named.py": "csv.DictReader(sys.stdin, fieldnames=['a'])"})

    assert project.job(**spec).growth.ranges


@pytest.mark.parametrize(
    "script",
    [
        "def parse(lines): return map(str.split, lines)\nfor row in parse(sys.stdin): print(row[0])",
        "for i, line in enumerate(sys.stdin):\n    if i > 0 and i % 1000 == 0: report(i)",
        "for line in sys.stdin:\n    first_name = None\n    if first_name: print(first_name)",
        "first = None\nfor line in sys.stdin:\n    if first is None or line < first: first = line",
        "for line in sys.stdin:\n  first = True\n  for word in line.split():\n    if first: print(word)",
        "def show(rows, header=False):\n    if header: print('name')\nshow(sys.stdin)",
        "\x7fELF\0 NR>1",
    ],
    ids=range(7),
)
def test_what_only_looks_like_reading_a_header_is_no_sign_of_it(project, script):
    project.save({"m.py": script})

    assert project.job(mapper="m.py").growth.ranges


@pytest.mark.parametrize(
    "script",
    [
        "tree = ET.parse(sys.stdin)",
        "for _, element in iterparse(sys.stdin.buffer): pass",
        "header = None\nfor row in csv.reader(sys.stdin):\n    if header is None:\n        header = row",
        "def main():\n    is_first_line = True\n    for line in sys.stdin:\n        if is_first_line: pass",
        "first = True\nfor line in fileinput.input():\n    if first: pass",
        "for n, line in enumerate(sys.stdin):\n    if n == 0 or not line: continue",
    ],
    ids=range(6),
)
def test_more_signs_of_a_header_or_a_whole_document(project, script):
    project.save({"m.py": script})

    assert not project.job(mapper="m.py").growth.ranges


def test_an_accepted_change_of_the_reducer_shows_at_once(landing):
    landing.put("a", "1\n2\n")
    landing.run(job={"mapper": "cat", "reducer": "wc -l"})
    landing.pipeline({"mapper": "cat", "reducer": "sed -n '$=;$='"}).run(accept_change=True)

    assert landing.lines() == ["2", "2"]


def test_only_an_empty_file_is_blank_and_none_is_faulty(project):
    job = project.job(mapper="cat")

    assert job.totals is None
    assert job.examine(b"", True).blank
    for head, whole in [(b"\n", True), (b" \n", True), (b"\0\xff\n", True), (b"", False)]:
        assert not job.examine(head, whole).blank
        assert not job.examine(head, whole).fault


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"reducer": f"{SUM} | sort -r", "merge": f"{SUM} | sort -r"}, "a\t5\nb\t2\nc\t8\n"),
        ({"reducer": "awk 'END { print \"lines\\t\" NR }'", "merge": SUM, "reducers": 3}, "lines\t5\n"),
        ({"merge": "sort -k2,2nr | head -n 2"}, "a\t4\nc\t7\n"),
        ({"reducer": "cut -f1", "merge": "grep '\t$' | cut -f1 | uniq"}, "a\nb\nc\n"),
    ],
)
def test_the_total_does_not_depend_on_how_files_fell_into_batches(project, spec, expected):
    job = project.job(mapper="cat", **spec)
    a, b, c = "c\t1\na\t1\n", "b\t2\na\t4\n", "c\t7"

    for batches in [[[a, b, c]], [[c], [b, a]], [[a], [""], [b], [c]]]:
        assert project.total(job, *batches) == expected


def test_a_total_of_nothing_is_an_empty_file(project):
    assert project.total(project.job(mapper="cat", merge="echo header")) == ""


def test_a_failing_merge_is_named(project):
    with pytest.raises(JobFailed, match=r"(?s)The merge command .* status 3.*oops"):
        project.total(project.job(mapper="cat", merge="echo oops >&2; exit 3"), ["x\n"])


def test_the_word_count_example_counts_words(landing):
    spec = tomllib.loads((EXAMPLE / "floodmark.toml").read_text())["pipelines"]["words"]["job"]
    job = landing.pipeline({role: str(EXAMPLE / script) for role, script in spec.items()})
    for file in (EXAMPLE / "input").iterdir():
        landing.put(file.name, file.read_text())
        job.run()

    total = (landing.results() / "part-00000").read_text()
    assert total == "bridge\t1\nfell\t1\nheld\t1\nriver\t2\nrose\t1\nthe\t3\n"
