"""Every kind of compression gives the content of the plain file, or is quarantined whole."""

import bz2
import gzip
import io
import lzma
import subprocess
import tarfile
import zipfile
import zlib

import brotli
import cramjam
import lz4.block
import lz4.frame
import pytest

from floodmark import Action, Pipeline
from floodmark.engines.hadoop.commands import Commands
from floodmark.sources import compression
from floodmark_tasks import Unsound, content, unpackers
from floodmark_tasks.unpackers import zstd_module
from tests.support.cluster import BIN
from tests.support.landing import log, one_off
from tests.support.programs import program

A, B, C = (log(*(f"{name}{number}" for number in range(60))) for name in "abc")
CAT = {"mapper": "cat"}


def in_hadoops_blocks(compress):
    def packed(data):
        chunks = [bytes(compress(half)) for half in (data[:700], data[700:])]
        return len(data).to_bytes(4) + b"".join(len(chunk).to_bytes(4) + chunk for chunk in chunks)

    return packed


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": zstd_module().compress,
    "LZ4": lz4.frame.compress,
    "deflate": zlib.compress,
    "lz4": in_hadoops_blocks(lambda data: lz4.block.compress(data, store_size=False)),
    "snappy": in_hadoops_blocks(cramjam.snappy.compress_raw),
    "sz": lambda data: bytes(cramjam.snappy.compress(data)),
    "zz": zlib.compress,
}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(stored := io.BytesIO(), "w", method) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return stored.getvalue()


def lines(*texts):
    return sorted("".join(texts).splitlines())


def test_content_is_followed_from_one_compression_to_another(landing):
    text, name = A, "app.log"
    landing.put(name, text)
    landing.run(job=CAT)
    for ending, pack in PACKERS.items():
        landing.remove(name)
        landing.put(
            name := f"app.log.{ending}", pack(text.encode()) + pack((more := log(ending) * 40).encode())
        )
        text += more
        assert landing.run(job=CAT).exit_code == 0
        assert landing.lines() == lines(text)


@pytest.mark.parametrize("ending", PACKERS)
def test_a_damaged_file_is_quarantined_with_none_of_its_rows(landing, ending):
    first, second = (PACKERS[ending](text.encode()) for text in (A, B))
    landing.put(f"header.{ending}", first + b"\xee\xee" + second[2:])
    landing.put(f"cut.{ending}", first + second[:-3])
    # Text may bear these two endings, so other bytes stand in for it.
    landing.put(f"plain.{ending}", f"\1{A}" if ending in ("sz", "zz") else A)
    result = landing.run(job=CAT)
    assert len(result.paths(Action.QUARANTINE)) == 3
    assert all("cannot be decompressed" in file.reason for file in result.files)
    assert landing.lines() == []


@pytest.mark.parametrize("ending", PACKERS)
def test_a_bomb_of_any_kind_is_quarantined(landing, monkeypatch, ending):
    monkeypatch.setattr(content, "BOMB_FLOOR", 1 << 20)
    monkeypatch.setattr(content, "MAX_RATIO", 10)
    landing.put(f"bomb.{ending}", PACKERS[ending](b"\n" * (3 << 20)))
    landing.put("bomb.zip", zipped(dict.fromkeys("abc", "\n" * (1 << 19))))
    assert ["bomb" in file.reason for file in landing.run(job=CAT).files] == [True, True]


def test_a_gzip_file_may_be_padded_but_not_zeroed_or_altered(landing):
    stored = gzip.compress(B.encode(), compresslevel=0)
    landing.put("padded.gz", gzip.compress(A.encode()) + bytes(100_000))
    landing.put("zeroed.gz", bytes(len(stored)))
    landing.put("altered.gz", stored.replace(b"b7;", b"x7;"))
    assert landing.run(job=CAT).paths(Action.QUARANTINE) == ["altered.gz", "zeroed.gz"]
    assert landing.lines() == lines(A)


def test_compression_is_known_by_its_first_bytes_whatever_the_name(landing):
    texts = {ending: log(ending) * 15_000 for ending in ("gz", "bz2", "xz", "zst", "LZ4")}
    for ending, text in texts.items():
        landing.put(f"{ending}.log", PACKERS[ending](text.encode()))
    landing.put("wrong.gz", lzma.compress(A.encode()))
    landing.put("BZh9.log", "BZh9 is how this line starts\n")
    assert landing.run(job=CAT).exit_code == 0
    with (landing.input / "gz.log").open("ab") as file:
        file.write(gzip.compress(B.encode()))
    landing.run(job=CAT)
    assert landing.lines() == lines(*texts.values(), A, B, "BZh9 is how this line starts\n")


@pytest.mark.slow
def test_the_hole_that_a_writer_leaves_after_copy_and_truncate_is_not_content(landing):
    hole = bytes(3_000_000)
    landing.put("app.log", hole)
    assert landing.run().exit_code == 0
    landing.append("app.log", A)
    landing.run()
    landing.append("app.log", B * 200)
    landing.run()
    landing.put("app.log.1.gz", gzip.compress(hole + (A + B * 200).encode()))
    landing.put("app.log", hole * 2 + C.encode())
    assert landing.run().exit_code == 0
    assert landing.counts() == one_off(A, B * 200, C)
    assert not list(landing.output.glob("batches/*/rejected.tsv"))
    assert landing.pipeline().verify(deep=True).ok


@pytest.mark.slow
def test_each_member_of_a_zip_is_a_content(anywhere):
    anywhere.put("app.log", A)
    anywhere.run()
    anywhere.remove("app.log")
    members = {"./app.log": A, "sub\\b.log.gz": gzip.compress(B.encode()), "notes": "Remember the milk\n"}
    anywhere.put("logs.zip", zipped(members | {"__MACOSX/._app.log": "\0", "empty/": ""}))
    result = anywhere.run()
    assert (result.processed, result.paths(Action.QUARANTINE)) == (
        ["logs.zip/sub/b.log.gz"],
        ["logs.zip/notes"],
    )
    assert anywhere.run().batches == []
    anywhere.put("logs.zip", zipped(members | {"./app.log": A + C}))
    anywhere.run()
    anywhere.move("logs.zip", "old/2014.ZIP")
    anywhere.run()
    assert anywhere.counts() == one_off(A, B, C)
    anywhere.pipeline().forget("old/2014.ZIP/app.log")
    assert anywhere.counts() == one_off(B)


def test_a_folder_may_be_named_like_a_zip(landing):
    landing.put("unpacked.zip/app.log", A)
    assert landing.run().processed == ["unpacked.zip/app.log"]


@pytest.mark.slow
def test_a_zip_that_is_cut_off_or_damaged_counts_nothing_of_the_damage(landing):
    whole = zipped({"a": A, "b": B}, zipfile.ZIP_STORED)
    landing.put("cut.zip", whole[:-30])
    landing.put("nested.zip", zipped({"inner.zip": whole}))
    landing.put("twice.zip", zipped({"a": A, "./a": B}))
    landing.put("flipped.zip", whole.replace(b"b7;", b"x7;"))
    reasons = {file.path: file.reason for file in landing.run().files}
    assert "not a sound zip" in reasons["cut.zip"]
    assert "lies in another" in reasons["nested.zip/inner.zip"]
    assert "two members" in reasons["twice.zip"]
    assert "CRC" in reasons["flipped.zip/b"]
    assert landing.counts() == one_off(A)
    landing.put("cut.zip", zipped({"c": C}))
    assert landing.run().exit_code == 0
    assert landing.counts() == one_off(A, C)


@pytest.mark.cluster
def test_what_hadoops_own_codecs_write_is_read(landing):
    text, hadoop = "".join(f"{number}\tline\n" for number in range(60_000)), str(BIN / "hadoop")
    (landing.folder / "lines").write_text(text)
    for codec in ("Default", "Snappy", "Lz4"):
        properties = {
            "mapreduce.framework.name": "local",
            "fs.defaultFS": "file:///",
            "hadoop.tmp.dir": landing.folder / "tmp",
            "mapreduce.output.fileoutputformat.compress": "true",
            "mapreduce.output.fileoutputformat.compress.codec": f"org.apache.hadoop.io.compress.{codec}Codec",
        }
        job = [
            *(f"-D{name}={value}" for name, value in properties.items()),
            "-mapper",
            "cat",
            "-reducer",
            "NONE",
        ]
        command = [
            hadoop,
            "jar",
            Commands(hadoop, None, {}).streaming_jar,
            *job,
            "-input",
            "lines",
            "-output",
            codec,
        ]
        subprocess.run(command, cwd=landing.folder, check=True, capture_output=True)
        pipeline = Pipeline(CAT, codec, f"out-{codec}", base=landing.folder)
        result = pipeline.run()
        assert compression.is_compressed(*result.processed)
        assert (
            b"".join(block for name in result.published for block in pipeline.read_result(name))
            == text.encode()
        )


def test_zstd_is_read_as_pzstd_and_the_long_mode_write_it(landing):
    zstd = zstd_module()
    frame = zstd.compress(A.encode())
    landing.put("parallel.log", b"P*M\x18\x04\0\0\0" + len(frame).to_bytes(4, "little") + frame)
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    landing.put("long.zst", packer.compress(B.encode()) + packer.flush())
    assert landing.run(job=CAT).exit_code == 0
    assert landing.lines() == lines(A, B)


def packed_by(command, text):
    name, *flags = command.split()
    return subprocess.check_output([program(name), "-c", *flags], input=text.encode())


@pytest.mark.parametrize(
    ("name", "commands"),
    [
        ("a.zst", ["zstd --long=31"]),
        ("a.lz4", ["lz4 -l"]),
        ("a.log", ["lz4 -l", "lz4 -l", "lz4", "lz4 -l"]),
        ("a.log", ["lz4", "lz4 -l"]),
        ("a.br", ["brotli"]),
        ("a.BR", ["brotli -q 0 -w 10"]),
    ],
)
def test_what_the_real_programs_write_is_read(landing, name, commands):
    landing.put(name, b"".join(packed_by(command, A) for command in commands))
    assert landing.run(job=CAT).exit_code == 0
    assert landing.lines() == lines(A * len(commands))


@pytest.mark.parametrize(("name", "command"), [("a.lz4", "lz4 -l"), ("a.br", "brotli -q 1")])
def test_a_file_of_many_blocks_is_read_whole_and_one_that_is_cut_off_is_unsound(name, command):
    def read(stored):
        return b"".join(
            content.content_of(name, content.Rest(stored[:10], io.BytesIO(stored[10:]), len(stored)))
        )

    text = "".join(f"{number}\n" for number in range(1_400_000))
    stored = packed_by(command, text)
    assert read(stored) == text.encode()
    for cut in (stored[:-1], stored[:6], stored + b"\1\2"):
        with pytest.raises(Unsound, match="cannot be decompressed"):
            read(cut)


def test_a_sound_file_that_cannot_be_read_is_not_called_damaged(landing):
    zstd = zstd_module()
    words = zstd.train_dict([log(f"a{number}").encode() * 9 for number in range(500)], 1000)
    landing.put("a.zst", zstd.compress(A.encode(), zstd_dict=words))
    landing.put("b.br", packed_by("brotli --large_window=30", B))
    landing.put("c.br", brotli.compress(A.encode()) + brotli.compress(B.encode()))
    first, second, third = (file.reason for file in landing.run(job=CAT).files)
    assert "packed with a dictionary; unpack it" in first
    assert "--large_window; unpack it" in second
    assert "several streams" in third


def test_a_brotli_bomb_is_unpacked_in_bounded_blocks():
    sizes = [
        len(block) for block in unpackers.brotli(io.BytesIO(brotli.compress(bytes(50 << 20), quality=4)))
    ]
    assert sum(sizes) == 50 << 20
    assert max(sizes) <= 4 << 20


def test_text_whose_name_only_ends_like_a_compression_is_read_as_it_is(landing):
    texts = {"shop.com.br": A * 9, "short.br": "olá\n", "000001.SZ": B, "top.zz": C}
    for name, text in texts.items():
        landing.put(name, text)
    landing.put("empty.br", brotli.compress(b""))
    landing.put("tiny.br", brotli.compress(b"hello\n"))
    assert landing.run(job=CAT).exit_code == 0
    landing.append("shop.com.br", "half a")
    landing.run(job=CAT)
    landing.append("shop.com.br", " line\n")
    assert landing.run(job=CAT).exit_code == 0
    assert landing.lines() == lines(*texts.values(), "hello\n", "half a line\n")


@pytest.mark.parametrize("length", [5, 70_000])
def test_a_gzip_member_may_have_any_header_wherever_it_lies(length):
    member = gzip.compress(B.encode())
    extra, name, comment = b"\4\0AB\0\0", b"n" * length + b"\0", b"c" * length + b"\0"
    header = member[:3] + b"\x1e" + member[4:10] + extra + name + comment
    member = header + (zlib.crc32(header) & 0xFFFF).to_bytes(2, "little") + member[10:]
    for size in (0, *range(65_460, 65_520)):
        stored = gzip.compress(b"a" * size, compresslevel=0) + member
        assert b"".join(unpackers.gzip(io.BytesIO(stored))) == b"a" * size + B.encode()


def tarred(data):
    with tarfile.open(fileobj=(stored := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("monday.log")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return stored.getvalue()


def test_a_script_gets_no_packed_bytes_that_are_left_after_decompression(landing):
    packed = {
        "twice.gz": gzip.compress(gzip.compress(A.encode())),
        "twice.xz": lzma.compress(zstd_module().compress(A.encode())),
        "logs.gz": gzip.compress(tarred(A.encode())),
        "old.lzma": lzma.compress(A.encode(), lzma.FORMAT_ALONE),
        "lzip": b"LZIP\x01\x0c\0" + A.encode(),
        "lzop": b"\x89LZO\0\r\n\x1a\n" + A.encode(),
        "seven": b"7z\xbc\xaf\x27\x1c" + A.encode(),
        "a.s2": b"\xff\x06\0\0S2sTwO" + A.encode(),
        "xerial": b"\x82SNAPPY\0" + A.encode(),
        "part-00000": b"SEQ\x06\x19org.apache.hadoop.io.Text\x19org.apache.hadoop.io.Text\0\0",
    }
    for name, data in packed.items():
        landing.put(name, data)
    landing.put("text", "SEQ 1\nPAR1\n")
    result = landing.run(job=CAT)
    assert {file.path for file in result.files if file.action is Action.QUARANTINE} == set(packed)
    assert landing.lines() == ["PAR1", "SEQ 1"]


def test_a_small_file_is_followed_into_a_zip_and_out_of_it(landing):
    landing.put("day/app.log", log("a"))
    landing.run()
    landing.remove("day/app.log")
    landing.put("day/logs.zip", zipped({"app.log": log("a", "b")}))
    landing.run()
    assert landing.counts() == one_off(log("a", "b"))
    landing.put("day/app.log", log("a", "b"))
    landing.run()
    landing.remove("day/logs.zip")
    landing.run()
    assert landing.counts() == one_off(log("a", "b"))


def test_a_small_file_is_followed_when_its_zip_is_unpacked_and_deleted(landing):
    landing.put("logs.zip", zipped({"app.log": log("a")}))
    landing.run()
    landing.remove("logs.zip")
    landing.put("app.log", log("a"))
    landing.run()
    assert landing.counts() == one_off(log("a"))


def test_equal_members_of_one_name_in_two_zips_both_count(landing):
    for day in ("monday", "tuesday"):
        landing.put(f"{day}.zip", zipped({"app.log": log("a")}))
        landing.run()
    assert landing.counts() == one_off(log("a", "a"))
