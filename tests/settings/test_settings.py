import pytest

from floodmark import Pipeline, SettingsError, load
from floodmark.settings import values
from floodmark.settings.model import read_settings

SECTION = '[pipelines.calls]\njob = "interactions"\ninput = "in"\noutput = "out"\n'


def write(folder, text, encoding="utf-8"):
    (folder / "floodmark.toml").write_text(text, encoding)
    return folder / "floodmark.toml"


def test_relative_paths_start_at_the_settings_file(tmp_path):
    pipeline = load(write(tmp_path, SECTION))["calls"]
    assert (pipeline.input, pipeline.output) == (str(tmp_path / "in"), str(tmp_path / "out"))


def test_a_file_saved_by_notepad_is_read(tmp_path):
    assert list(load(write(tmp_path, SECTION.replace("\n", "\r\n"), "utf-8-sig"))) == ["calls"]


def test_a_pipeline_overrides_the_shared_keys(landing):
    landing.put("a.log", "a;b;2014-01-17\n")
    other = SECTION.replace("calls", "other").replace('"out"', '"out2"')
    pipelines = load(write(landing.folder, f'settle = "1h"\n{SECTION}{other}settle = 0\n'))
    assert [each.run().processed for each in pipelines.values()] == [[], ["a.log"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{SECTION}on-change = 'add'", "Did you mean 'on_change'"),
        (f"ledgr = 'x'\n{SECTION}", "Did you mean 'ledger'"),
        ("[pipeline.calls]\n", "Did you mean 'pipelines'"),
        (f"{SECTION}on_change = 'replce'", "Did you mean 'replace'"),
        (f"{SECTION}options = {{ timzone = 'UTC' }}", "Did you mean 'timezone'"),
        (f"{SECTION}options = {{ columns = '0,1,2' }}", "counted from 1"),
        (f"{SECTION}options = {{ columns = 'a,2,c' }}", "counted from 1"),
        (SECTION.replace("interactions", "interaction"), "Did you mean 'interactions'"),
        (f"{SECTION}settle = 5m", "not valid TOML"),
        (f"{SECTION}settle = 'soon'", "`settle`: expected a duration"),
        (f"{SECTION}max_files = 0", "max_files"),
        ("[pipelines.calls]\njob = 'load'", "set `input` and `output`"),
        ("[pipelines]\njob = 'load'", "a section with its name"),
        ("job = 'load'", "belongs in a pipeline's section"),
        (SECTION.replace('"out"', '"in/out"'), "inside the input"),
        (SECTION.replace('"in"', '"out/results"'), "output's own folders"),
        (SECTION + SECTION.replace("calls", "again"), "same output"),
        (SECTION.replace('"in"', '"hdfs:///in"'), "Set `webhdfs`"),
        (SECTION.replace('"in"', '"ftp://host/in"'), "cannot use ftp://"),
        (SECTION.replace('"in"', '"file://data/in"'), "three slashes"),
        (f"ledger = 'in/ledger.db'\n{SECTION}", "ledger .* is inside the input"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(tmp_path, text, message):
    with pytest.raises(SettingsError, match=message):
        load(write(tmp_path, text))


def test_an_output_linked_into_the_input_is_refused(landing):
    landing.output.symlink_to(landing.input)
    with pytest.raises(SettingsError, match="inside the input"):
        landing.pipeline()


@pytest.mark.parametrize("key", ["output", "ledger"])
def test_a_place_behind_a_link_in_the_input_is_refused(landing, key):
    (landing.folder / "elsewhere").mkdir()
    (landing.input / "link").symlink_to("../elsewhere")
    table = {"job": "interactions", "input": landing.input, "output": landing.output}
    with pytest.raises(SettingsError, match=f"{key} .* is inside the input"):
        Pipeline.from_table(table | {key: landing.input / "link/ours"})


def test_a_file_url_is_a_path(tmp_path):
    assert Pipeline("Interactions", (tmp_path / "a b").as_uri(), tmp_path / "out").input == str(
        tmp_path / "a b"
    )


def test_dotted_hadoop_properties_need_no_quotes(tmp_path):
    properties = {"mapreduce": {"job": {"queuename": "etl", "ubertask": {"enable": False}}}, "a.b": 2}
    table = {"job": "load", "input": "i", "output": "o", "hadoop_properties": properties}
    expected = {"mapreduce.job.queuename": "etl", "mapreduce.job.ubertask.enable": "false", "a.b": "2"}
    assert read_settings(table, tmp_path, "").hadoop_properties == expected


@pytest.mark.parametrize(
    ("text", "seconds"), [(90, 90), ("1.5", 1.5), ("2H", 7200), ("1h 30min", 5400), ("2 days", 172_800)]
)
def test_durations(text, seconds):
    assert values.seconds(text) == seconds


@pytest.mark.parametrize("text", ["", "-1", "1h30", "1 month", "1.2.3s", True, "1" * 99 + "!"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(ValueError, match="expected a duration"):
        values.seconds(text)


def test_sizes_and_times():
    assert [values.size(text) for text in ("10GB", "1 KiB", 7)] == [10**10, 1024, 7]
    spellings = ("2014-01-17T11:00+01:00", "2014-01-17 10:00Z", 1389952800, "1389952800000")
    assert {values.epoch_ms(text) for text in spellings} == {1389952800000}
