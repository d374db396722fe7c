import subprocess
import sys

import pytest

from floodmark.common.errors import FloodmarkError
from floodmark.jobs.reviews.training import fitting
from floodmark.jobs.reviews.training.labelled import Row, read_labelled
from floodmark.jobs.reviews.training.saving import save
from floodmark_streaming.sentiment import NEGATIVE, NEUTRAL, POSITIVE, regression
from tests.support.command import floodmark
from tests.support.manual import ROOT


def read(tmp_path, text):
    (tmp_path / "rows").write_bytes(text.encode())
    return read_labelled(tmp_path / "rows")


@pytest.mark.parametrize(
    "text",
    [
        "pos\tFast, light\nneg\tSlow\n",
        "\ufeffPOSITIVE\tFast, light\r\n\r\nNegative \t Slow",
        "Fast, light\t1\nSlow\t0\n",
        "+1;Fast, light\n-1;Slow\n",
        "pos,Fast, light\nneg,Slow\n",
        "Fast, light,5\nSlow,1\n",
        "pos;Fast, light;;\nneg;Slow;;\n;;;\n",
        '"pos"\t"Fast, light"\n"neg"\t"Slow"\n',
        "Our labels\n\nVerdict|Words\n★★★★☆|Fast, light\n★☆☆☆☆|Slow\n",
        'Export, May\n,,\nId,Review Text,Rating\n1,"Fast, light",4.0\n2,Slow,2.0\n',
        "text,label\nFast, light,pos\ntext,label\nSlow,neg\n",
        "Stars;Sentiment;Comment\n1;pos;Fast, light\n5;neg;Slow\n",
        "5.0 out of 5 stars\tFast, light\n1 Star\tSlow\n",
    ],
)
def test_rows_are_read_however_they_were_saved(tmp_path, text):
    rows = read(tmp_path, text).rows
    assert [(row.positive, row.comment.replace(" ", "").strip('"')) for row in rows] == [
        (True, "Fast,light"),
        (False, "Slow"),
    ]


def test_quotes_hold_line_breaks_but_a_stray_one_swallows_no_row(tmp_path):
    assert read(tmp_path, 'pos\t"Fast\nlight"\nneg\tSlow\n').rows[0] == Row(True, "Fast\nlight")
    assert len(read(tmp_path, 'pos\t"Fast\nneg\tOnly 4"\n').rows) == 2


def test_neutral_unlabelled_and_empty_rows_are_counted(tmp_path):
    labelled = read(tmp_path, "stars,text\n5,Fast\n3,So so\n,Later\n1,\n1,Slow\n")
    assert (len(labelled.rows), labelled.left_out) == (2, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "which column"),
        ("label,text\n", "which column"),
        ("1,Nokia,Fast,pos\n2,Nokia,Slow,neg\n", "which column"),
        ("pos,Fast\nngative,Slow\n", "line 2 has 'ngative'"),
        ("1,Slow\n2,Fast\n", r"labels \(1, 2\)"),
        ("0,Slow\n4,Fast\n", r"labels \(0, 4\)"),
        ("rating,text\n2,Slow\n10,Fast\n", "line 3 has '10'"),
        ('pos,Fast\nneg,"Slow\npos,Light\n', "line 2 is not CSV"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(FloodmarkError, match=cause):
        read(tmp_path, text)


def test_a_trained_model_knows_the_rows_words_the_listed_ones_and_their_negations(tmp_path):
    (tmp_path / "a.csv").write_text("pos,zippy and good\npos,बढ़िया\nneg,wonky and bad\nneg,बेकार\n" * 5)
    assert "10 positive, 10 negative" in floodmark("train", "a.csv", cwd=tmp_path).stdout
    classify = regression(str(tmp_path / "weights.tsv"))
    assert set(map(classify, ["zippy", "बढ़िया", "superb", "not wonky"])) == {POSITIVE}
    assert set(map(classify, ["wonky", "बेकार", "pathetic", "not zippy"])) == {NEGATIVE}
    assert classify("unheard") == NEUTRAL


def test_the_heavier_file_wins(tmp_path):
    (tmp_path / "a.csv").write_text("pos,tiny\nneg,huge\n")
    (tmp_path / "b.csv").write_text("neg,tiny\npos,huge\n")
    for weight, verdict in (("0.1", POSITIVE), ("10", NEGATIVE)):
        floodmark("train", "a.csv", "b.csv", "--weight", "1", "--weight", weight, cwd=tmp_path)
        assert regression(str(tmp_path / "weights.tsv"))("tiny") == verdict


def test_a_new_model_takes_the_place_of_the_old_behind_its_link_and_with_its_mode(tmp_path):
    model, link = tmp_path / "model.tsv", tmp_path / "current.tsv"
    save({"tiny": -2000}, model)
    model.chmod(0o640)
    link.symlink_to(model)
    save({"tiny": 2000}, link)
    assert regression(str(model))("tiny") == POSITIVE
    assert model.stat().st_mode & 0o777 == 0o640
    assert sorted(tmp_path.iterdir()) == [link, model]


def test_pruning_keeps_the_features_that_matter(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_WEIGHTS", 1500)
    rows = [Row(n % 2 == 0, f"{'wonky' if n % 2 else 'zippy'} word{n}") for n in range(1000)]
    weights = fitting.fit([fitting.Corpus(rows)])
    assert len(weights) <= 1500
    assert weights["wonky"] < 0 < weights["zippy"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["a.csv"], 1, "both positive and negative"),
        (["b.csv"], 1, "No such file"),
        (["a.csv", "--weight", "0"], 2, "above 0"),
        (["a.csv", "-o", "a.csv"], 2, "is not a model"),
    ],
)
def test_a_failed_training_changes_nothing(tmp_path, arguments, status, cause):
    (tmp_path / "a.csv").write_text("pos,Fast\n")
    assert cause in floodmark("train", *arguments, status=status, cwd=tmp_path).stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.csv": "pos,Fast\n"}


def test_a_missing_extra_is_named_with_its_install_command():
    script = "import sys; sys.modules['numpy'] = None; from floodmark.cli import main; main(['train', 'a'])"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install '.[train]'" in done.stderr


@pytest.mark.slow
def test_the_benchmark_does_not_train_on_the_file_that_it_tests(tmp_path):
    (tmp_path / "a.tsv").write_text("pos\tzorp\nneg\tblarg\n")
    (tmp_path / "b.tsv").write_text("neg\tzorp zorp\npos\tblarg blarg\n")
    output = subprocess.check_output([sys.executable, ROOT / "benchmarks/sentiment.py", tmp_path], text=True)
    assert "| a.tsv | 2 | 0.0% (0.0%) |" in output
