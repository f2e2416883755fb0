"""Every way that a recording or collapsed stacks can arrive gives the same result."""

import gzip
import io
import os
import resource
import shutil
import sys
import threading
import zipfile

import lz4.frame
import pytest

import jfrtool
from jfrtool.formats.jfr import schema
from jfrtool.formats.jfr.metadata import Metadata
from support import command
from support.command import collapsed, error_of, info, parse_collapsed
from support.recordings import ChunkBuilder, write
from support.requirements import need_shared

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ONE = bytes(ChunkBuilder().sample("main;one", repeat=2))
TWO = bytes(ChunkBuilder(20).sample("main;two"))
STACKS = {"main;one": 2, "main;two": 1}


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


PACKINGS = {
    "plain": ONE + TWO,
    "gzip": gzip.compress(ONE + TWO),
    "two gzips": gzip.compress(ONE) + gzip.compress(TWO),
    "lz4": lz4.frame.compress(ONE + TWO),
    "zstd": zstd.compress(ONE) + zstd.compress(TWO),
    "zip": zipped(
        {"a/": b"", "a/1.jfr": ONE, "2.jfr.gz": gzip.compress(TWO), "__MACOSX/._2": b"x"}
    ),
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_compression_is_told_by_content(tmp_path, packing):
    assert collapsed(write(tmp_path / "rec.dat", PACKINGS[packing]), "--strict") == STACKS
    done = command.jfrtool("convert", "-", "--collapsed", input=PACKINGS[packing], encoding=None)
    assert parse_collapsed(done.stdout.decode()) == STACKS


def test_a_named_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=write, args=[tmp_path / "pipe", ONE, TWO], daemon=True).start()
    assert collapsed(tmp_path / "pipe") == STACKS


def test_several_files_and_folders(tmp_path):
    repository = tmp_path / "repository" / "2026_01_01_42"
    repository.mkdir(parents=True)
    files = write(repository / "1.jfr", ONE), write(repository / "2.part", TWO)
    write(repository / "notes.txt", b"not read")
    for inputs in (files, [repository], [repository.parent]):
        assert collapsed(*inputs, "--strict") == STACKS


def test_more_files_than_may_be_open(tmp_path):
    for number in range(100):
        write(tmp_path / f"{number}.jfr", gzip.compress(ONE) if number % 2 else ONE)

    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    output = tmp_path / "merged.out"
    command.jfrtool("convert", tmp_path, "--jfr", "-o", output, preexec_fn=limit_files)
    assert collapsed(output) == {"main;one": 200}


def test_formats_mix_in_one_file(tmp_path):
    names = "async-profiler-1.6.jfr", "jmc-9u0.jfr", "jfrs-profiler-multichunk.jfr", "jmc-jdk15.jfr"
    parts = [need_shared("corpus/files") / name for name in names]
    contents = [part.read_bytes() for part in parts]
    plain = [each if each.startswith(b"FLR") else gzip.decompress(each) for each in contents]
    joined = write(tmp_path / "joined.jfr", *plain, plain[0])
    assert info(joined, "--strict")["formats"] == ["0.9", "1.0", "2.0", "2.1"]
    flags = "--event", "jdk.ExecutionSample"
    assert collapsed(joined, *flags) == collapsed(*parts, parts[0], *flags)


def test_format_1_names_become_modern(tmp_path):
    content = ChunkBuilder(major=1, minor=0).sample("work").content()
    old = {
        key: each._replace(name=each.name.replace("jdk.Exec", "com.oracle.jdk.Exec"))
        for key, each in content.metadata.classes.items()
    }
    content.metadata = Metadata(old, content.metadata.ids, {})
    path = write(tmp_path / "rec.jfr", schema.Chunk.build(content))
    assert info(path)["events"] == {"jdk.ExecutionSample": 1}


def test_temporary_files_are_removed(tmp_path):
    spool = tmp_path / "spool"
    spool.mkdir()
    path = write(tmp_path / "rec.jfr", PACKINGS["zip"])
    environment = os.environ | {"TMPDIR": str(spool)}
    command.jfrtool("convert", path, "--flat", env=environment)
    command.jfrtool("convert", path, "--flat", "--lock", env=environment, status=1)
    assert not list(spool.iterdir())


def test_a_decompression_bomb_is_refused(tmp_path):
    path = write(tmp_path / "bomb.jfr", zstd.compress(bytes(2**26)) * 1000)
    assert "expands past the limit" in error_of("info", path)


def test_archives_nested_past_the_limit_are_refused(tmp_path):
    packed = ONE
    for _ in range(4):
        packed = gzip.compress(packed)
    assert "limit of 3 levels" in error_of("info", write(tmp_path / "rec.jfr", packed))


def test_a_file_that_is_replaced_is_not_read_by_its_old_index(tmp_path):
    recording = jfrtool.open(write(tmp_path / "rec.jfr", ONE))
    shutil.move(write(tmp_path / "new.jfr", TWO, ONE), tmp_path / "rec.jfr")
    with pytest.raises(jfrtool.JfrtoolError, match="was replaced"):
        recording.profile()


def test_a_file_that_grows_is_read_as_it_was(tmp_path):
    recording = jfrtool.open(write(tmp_path / "rec.jfr", ONE))
    with (tmp_path / "rec.jfr").open("ab") as out:
        out.write(TWO)
    assert recording.profile().total == 2


TEXT = "main;größe 日本;worker 12 3\nmain;leaf 4\nmain;leaf 1\n"
SAVINGS = {
    "clean": TEXT.encode(),
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "CR": TEXT.replace("\n", "\r").encode(),
    "BOM": TEXT.encode("utf-8-sig"),
    "joined BOMs": b"".join(line.encode("utf-8-sig") for line in TEXT.splitlines(keepends=True)),
    "UTF-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "blank lines and spaces": ("\n \n" + TEXT.replace("\n", " \t\n\n")).encode(),
    "no last newline": TEXT.rstrip().encode(),
    "tabs and decimals": TEXT.replace(" 3\n", "\t3.0\n").encode(),
    "comments": f"# mode: cpu\n{TEXT}".encode(),
    "gzip": gzip.compress(TEXT.encode()),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_collapsed_text_as_it_is_really_saved(tmp_path, saving):
    stacks = collapsed(write(tmp_path / "stacks.txt", SAVINGS[saving]), "--strict")
    assert stacks == {"main;größe 日本;worker 12": 3, "main;leaf": 5}


def test_collapsed_text_in_an_ambiguous_encoding(tmp_path):
    assert "UTF-8" in error_of("convert", write(tmp_path / "s.txt", "größe 1\n".encode("cp1252")))


def test_collapsed_text_with_faults_says_so(tmp_path):
    path = write(tmp_path / "stacks.txt", b"a;b 2\na;no weight\n 4\na;c 1.5\n")
    done = command.jfrtool("convert", path, "--collapsed")
    assert parse_collapsed(done.stdout) == {"a;b": 2, "[no stack]": 4, "a;c": 2}
    assert "line 2 does not end in a weight" in done.stderr
    assert "1 fractional weight" in done.stderr


@pytest.mark.parametrize(
    ("text", "is_noted"),
    [(b"a;b 2 3\na 0 1\n", True), (b"a;worker 2 3\na;7 1\n", False), (b"a; ; 4\n", False)],
)
def test_a_collapsed_diff_does_not_pass_for_a_profile(tmp_path, text, is_noted):
    done = command.jfrtool("convert", write(tmp_path / "stacks.txt", text), "--collapsed")
    assert parse_collapsed(done.stdout).total() == 4
    assert ("two numbers" in done.stderr) == is_noted


def test_collapsed_text_is_filtered_named_and_merged(tmp_path):
    path = write(
        tmp_path / "s.txt", b"main;A$$Lambda$7/123.run_[j] 2\nmain;one 1\nmain;libc.so.6 1"
    )
    assert collapsed(path, "-X", "one") == {"main;A$$Lambda.run": 2, "main;libc.so.6": 1}
    assert collapsed(path, "-I", "run", "-a") == {"main;A$$Lambda.run_[j]": 2}
    assert collapsed(path, "-I", "run", "--raw-names") == {"main;A$$Lambda$7/123.run_[j]": 2}
    assert collapsed(path, write(tmp_path / "rec.jfr", ONE), "-I", "one") == {"main;one": 3}
    assert "no times" in error_of("convert", path, "--flat", "--from", "1s")
    assert "cannot be written as JFR" in error_of("convert", path, "-o", tmp_path / "out.jfr")


def test_one_bad_or_stray_member_does_not_spoil_an_archive(tmp_path):
    members = {
        "1.jfr": ONE,
        "cut.gz": gzip.compress(ONE)[:12],
        "notes.txt": b"Incident 2026",
        "2.jfr": TWO,
    }
    path = write(tmp_path / "rec.zip", zipped(members))
    assert collapsed(path) == STACKS
    assert {each["input"] for each in info(path)["damage"]} == {
        f"{path}:cut.gz",
        f"{path}:notes.txt",
    }
