import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floodmark_streaming.sentiment import NEGATIVE, NEUTRAL, POSITIVE, regression, words
from floodmark_streaming.sentiment.features import features
from floodmark_streaming.sentiment.model import FIRST_LINE, SHIPPED, read_weights, scorer, weights_text
from tests.support.manual import ROOT
from tests.support.oldest_python import oldest_python


def rows_of(path):
    return [line.split("\t") for line in path.read_text("utf-8").splitlines()]


PLAIN = rows_of(Path(__file__).with_name("model-labelled.tsv"))
shipped = regression()


@pytest.mark.parametrize("case", [str, str.lower, str.upper, str.title])
def test_short_plain_comments_come_out_right_in_any_letter_case(case):
    assert [comment for label, comment in PLAIN if not shipped(case(comment)).startswith(label)] == []


def test_the_plain_comments_are_not_among_the_examples_for_training():
    learnt = {comment.lower() for _, comment in rows_of(ROOT / "benchmarks/model-labelled.tsv")}
    assert [comment for _, comment in PLAIN if comment.lower() in learnt] == []


@pytest.mark.parametrize("comment", ["", "  ", "...", "?!", "zxqvk", "Samsung", "Lenovo"])
def test_a_comment_with_nothing_to_go_by_is_neutral(comment):
    assert shipped(comment) == words()(comment) == NEUTRAL


@pytest.mark.parametrize(
    ("typed", "usual"),
    [
        ("GOOOOD", "good"),
        ("niceee mobile", "nice phone"),
        ("excelent", "excellent"),
        ("dissapointed", "disappointed"),
        ("don’t buy", "do not buy"),
        ("good👍🏽", "good 👍"),
        (":-(", "🙁"),
    ],
)
def test_spellings_of_a_word_are_one_feature(typed, usual):
    assert features(typed) == features(usual) != set()


@pytest.mark.parametrize(
    ("comment", "turned"),
    [
        ("not at all good really", {"~at", "~all", "~good"}),
        ("not good, nice box", {"~good"}),
        ("not good worst phone", {"~good"}),
        ("not cheap but good", {"~cheap"}),
        ("not only good", set()),
        ("not good 👎", {"~good"}),
    ],
)
def test_a_negator_reaches_three_tokens_within_its_clause(comment, turned):
    assert {feature for feature in features(comment) if feature[0] == "~" and " " not in feature} == turned


WEIGHTS = read_weights(SHIPPED)
log_odds = scorer(WEIGHTS)


@pytest.mark.slow
@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([comment for _, comment in PLAIN]) | st.text(max_size=5)).map(" ".join))
def test_scoring_sees_the_features_that_training_does(comment):
    known = [WEIGHTS[feature] for feature in features(comment) if feature in WEIGHTS]
    assert log_odds(comment) == pytest.approx(sum(known) / 1000 / math.sqrt(len(known) or 1))


@pytest.mark.slow
def test_scores_are_the_same_on_the_oldest_python_and_under_any_hash_seed():
    script = (
        "import sys; from floodmark_streaming.sentiment import model, words\n"
        "score, count = model.scorer(model.read_weights(model.SHIPPED)), words()\n"
        "for line in sys.stdin: print(score(line).hex(), count(line))"
    )
    comments = [comment for _, comment in PLAIN]
    text = "\n".join([*comments, " ".join(comments)])
    outputs = {
        subprocess.check_output(
            [python, "-S", "-X", "utf8", "-c", script],
            input=text,
            encoding="utf-8",
            cwd=ROOT / "streaming",
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        for python, seed in ((oldest_python(), "1"), (sys.executable, "2"), (sys.executable, "3"))
    }
    assert [output.count("\n") for output in outputs] == [len(comments) + 1]


def test_the_shipped_weights_are_under_a_megabyte():
    assert os.path.getsize(SHIPPED) < 1_000_000


def test_a_margin_widens_neutral(tmp_path):
    model = tmp_path / "weights.tsv"
    model.write_text(weights_text({"up": 1000, "down": -1000}))  # 73% and 27%
    for margin, verdicts in ((0.23, [POSITIVE, NEGATIVE]), (0.24, [NEUTRAL, NEUTRAL])):
        assert list(map(regression(str(model), margin), ["up", "down"])) == verdicts


@pytest.mark.parametrize("margin", [-0.1, 0.5, math.nan, "0.1", True])
def test_a_margin_out_of_range_is_refused(margin):
    with pytest.raises(ValueError, match=r"from 0 to below 0\.5"):
        regression(margin=margin)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"pos\tgood\n", "first line"),
        (b"\xff\xfe", "UTF-8"),
        (f"{FIRST_LINE}\n".encode(), "no weights"),
        (f"{FIRST_LINE}\ngood\t1\nbad\tnan\n".encode(), "line 3"),
    ],
)
def test_a_file_that_is_no_model_is_refused_with_the_remedy(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "model").write_bytes(content)
    with pytest.raises(ValueError, match=f"{cause}.*floodmark train"):
        regression(str(tmp_path / "model"))


@pytest.mark.parametrize(
    ("comment", "verdict"),
    [
        ("GOOD!", POSITIVE),
        ("goodness, a badge", NEUTRAL),
        ("gooood", NEUTRAL),
        ("good and bad", NEUTRAL),
        ("good, good and bad", POSITIVE),
        ("good for nothing", NEGATIVE),
        ("good for me", POSITIVE),
        ("good. For nothing", POSITIVE),
        ("isn’t very good", NEGATIVE),
        ("not bad", POSITIVE),
        ("not value for money", NEGATIVE),
        ("no. Good", POSITIVE),
        ("cant fault it, good", POSITIVE),
        ("cannot fault it", POSITIVE),
        ("A+ seller", POSITIVE),
        ("a seller", NEUTRAL),
    ],
)
def test_words_matches_whole_words_and_the_longest_phrase(comment, verdict):
    classify = words(["Good", "value for money", "can't fault it", "a+"], ["bad", "good for nothing"])
    assert classify(comment) == verdict


def test_a_users_list_wins_over_the_default_one_and_leaves_the_rest_of_it():
    assert list(map(words(positive=["slow"]), ["slow", "awful", "great"])) == [POSITIVE, NEGATIVE, NEUTRAL]
    assert list(map(words(negative=["cool"]), ["cool", "awful", "great"])) == [NEGATIVE, NEUTRAL, POSITIVE]


def test_the_default_lists_decide_most_plain_comments_and_get_none_wrong():
    classify = words()
    decided = [(label, classify(comment)[:3]) for label, comment in PLAIN if classify(comment) != NEUTRAL]
    assert len(decided) > 0.8 * len(PLAIN)
    assert all(label == verdict for label, verdict in decided)


@pytest.mark.parametrize(
    ("positive", "negative", "cause"),
    [
        ("good", None, "must be a list"),
        (["..."], None, "1 to 20 words"),
        (None, [5], "1 to 20 words"),
        (["so " * 21], None, "1 to 20 words"),
        (["Cheap"], ["cheap"], "in both"),
        ([], [], "both empty"),
    ],
)
def test_lists_that_cannot_work_are_refused(positive, negative, cause):
    with pytest.raises(ValueError, match=cause):
        words(positive, negative)
