"""The commands in docs/by-hand.md, run as they stand, give floodmark's rows.

To cover another job, add its section to that page and its case to CASES.
"""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass

import happybase
import pytest

from floodmark.jobs.bundled import bundled
from tests.support.cluster import BIN, THRIFT_PORT
from tests.support.command import floodmark, results

PAGE = BIN.parent.parent / "docs" / "by-hand.md"


@dataclass(frozen=True)
class Case:
    job: str
    files: dict[str, str]
    cells: dict[bytes, dict[bytes, bytes]] | None = None
    """What $TABLE holds afterwards."""


PEOPLE = {"file1": "1;Ann\n2;Zoë O'Neil\n", "file2": "3;Cy\n"}
CONTACTS = {
    "a.csv": 'from,to,time\nann,bob,2014-01-17 10:00\nzoë,"x;y",2014-02-01\nann,bob,2014-02-28\n',
    "b.txt": "ann bob 1389952800\r\nbob ann 1389952800\r\nann bob never\r\n",
}
REVIEWS = {
    "a.tsv": 'Zoë 5"\t$99\tShop\t"Great phone\nMoto;G\t\tShop\tTerrible\nMoto;G\t\tShop\t\n',
    "b.csv": 'Review,Price,Product\r\n"Love it,\r\nexcellent",$99,"Zoë 5"""\r\n',
}
CASES = {
    "interactions": Case("interactions", CONTACTS),
    "reviews": Case("reviews", REVIEWS),
    "From a clone": Case("interactions", CONTACTS),
    "load": Case("load", PEOPLE),
    "load into HBase": Case(
        "load",
        PEOPLE,
        {b"1": {b"cf:name": b"Ann"}, b"2": {b"cf:name": "Zoë O'Neil".encode()}, b"3": {b"cf:name": b"Cy"}},
    ),
}


def sections():
    """The shell commands under each heading."""
    _, *pieces = re.split(r"(?m)^## (.*)\n", PAGE.read_text("utf-8"))
    blocks = (re.findall(r"(?ms)^```sh\n(.*?)^```", text) for text in pieces[1::2])
    return dict(zip(pieces[::2], map("".join, blocks), strict=True))


def comparable(files):
    """Totals keep their names and order. Parts are numbered, and Pig takes its files in any order."""
    if all(name.startswith("part-") or name == "rows.txt" for name in files):
        return sorted(b"".join(files.values()).splitlines())
    return files


def connect():
    # The gateway drops a connection that idles for as long as a job can take.
    return happybase.Connection("localhost", THRIFT_PORT, timeout=60_000)


def test_every_section_has_a_case():
    assert sections().keys() == CASES.keys()


def test_every_script_is_on_the_page():
    commands = "".join(sections().values())
    scripts = [*bundled("streaming").glob("*.py"), *bundled("pig").glob("*.pig")]
    assert [script.name for script in scripts if f"/{script.name}" not in commands] == []


@pytest.mark.cluster
@pytest.mark.parametrize("heading", CASES)
def test_the_commands_give_floodmarks_rows(heading, hdfs, hdfs_folder, hbase_table, tmp_path):
    case, here = CASES[heading], tmp_path / "by-hand"
    (tmp_path / "in").mkdir()
    for name, text in case.files.items():
        hdfs.write(f"in/{name}", [text.encode()])
        (tmp_path / "in" / name).write_bytes(text.encode())
    # The scripts that floodmark writes must work with no `streaming/` near them.
    folder = "streaming" if "streaming/" in sections()[heading] else "pig"
    shutil.copytree(bundled(folder), here / folder, ignore=shutil.ignore_patterns("__pycache__"))
    if case.cells:
        connect().create_table(hbase_table, {"cf": {}})
    variables = {
        "PATH": f"{BIN}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        "INPUT": f"{hdfs_folder}/in",
        "OUTPUT": f"{hdfs_folder}/out",
        "STREAMING_JAR": subprocess.check_output(
            [BIN.parent / "cluster", "streaming-jar"], text=True
        ).strip(),
        "TABLE": hbase_table,
    }

    script = ["bash", "-euo", "pipefail", "-c", sections()[heading]]
    subprocess.run(script, cwd=here, env=os.environ | variables, check=True)
    floodmark(
        "run", "--job", case.job, "--input", "in", "--output", "out", "--pig", BIN / "pig", cwd=tmp_path
    )

    by_hand = {file.name: file.read_bytes() for file in here.iterdir() if file.is_file()}
    assert comparable(by_hand) == comparable(results(tmp_path / "out")) != []
    if case.cells:
        assert dict(connect().table(hbase_table).scan()) == case.cells
