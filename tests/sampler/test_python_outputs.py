"""Python frames in what `convert` and `scrub` write, and in other readers."""

import re
from collections import Counter

import pytest

import jfrtool as api
from support import consumers, peers
from support.command import collapsed, error_of, jfrtool
from support.pythons import SCRIPTS, environment, python, weight
from support.requirements import need_shared
from support.sampling import record

SOURCE = f"{SCRIPTS}/shop/billing.py"
SPIN = "shop.billing.spin"
CHAIN = f"shop.billing.Invoice.__init__;{SPIN}"
PROGRAM = """if True:
    import bridge, threading
    from shop.billing import Invoice
    thread = threading.Thread(target=Invoice, args=[100], name="Invoice-1")
    thread.start()
    thread.join()
    bridge.in_own_thread(int)
    bridge.call(lambda: bridge.without_gil(100))
"""


@pytest.fixture(scope="module")
def path():
    return record(python("3.13"), "-c", PROGRAM, env=environment("3.13")).path


def test_the_interpreters_frames_come_on_request(path):
    folded, whole = collapsed(path), collapsed(path, "--interpreter-frames")
    assert weight(folded, f"start_thread;threading.Thread._bootstrap;...;{CHAIN}")
    assert weight(whole, "Py_RunMain;...;_PyEval_EvalFrameDefault;__main__.<module>")
    assert not weight(folded, "_PyEval_EvalFrameDefault")
    assert folded.total() == whole.total()
    assert collapsed(path, "-X", "_PyEval_EvalFrame") == folded


def test_managed_only_leaves_python_frames_and_every_sample(path):
    stacks = collapsed(path, "--managed-only", "--annotate")
    assert stacks.total() == collapsed(path).total()
    assert stacks["[native code]"] >= 20
    assert stacks["__main__.<module>_[p];__main__.<lambda>_[p]"] >= 15
    names = {name for stack in stacks for name in stack.split(";")}
    assert all(name.endswith("_[p]") or name.startswith("[") for name in names)
    burning = collapsed(path, "--managed-only", "-I", "c_without_gil")
    assert burning.keys() == {"__main__.<module>;__main__.<lambda>"}


def test_managed_only_is_refused_where_it_cannot_hold(path, tmp_path):
    both = error_of("convert", path, "--managed-only", "--interpreter-frames", status=2)
    assert "not both" in both
    (tmp_path / "a.collapsed").write_text("a;b 1\n")
    assert "leave out" in error_of("convert", "--flat", "--managed-only", tmp_path / "a.collapsed")


def test_simple_names_keep_the_module(path):
    assert weight(collapsed(path, "--simple"), "billing.Invoice.__init__;billing.spin")


def test_exports_have_the_source_file(path, tmp_path):
    for name in ("a.pb.gz", "a.speedscope.json", "a.otlp"):
        jfrtool("convert", path, "-o", tmp_path / name)
    assert f"{SPIN} {SOURCE}:" in consumers.pprof("-raw", tmp_path / "a.pb.gz")
    frames = consumers.speedscope_file(tmp_path / "a.speedscope.json")["shared"]["frames"]
    assert {"name": SPIN, "file": SOURCE} in frames
    tables = consumers.otlp_message(tmp_path / "a.otlp").dictionary
    strings = tables.string_table
    files = {strings[f.name_strindex]: strings[f.filename_strindex] for f in tables.function_table}
    assert files[SPIN] == SOURCE
    assert "cpython" in {each.value.string_value for each in tables.attribute_table}


@pytest.mark.parametrize("jdk", peers.JDK_VERSIONS)
def test_the_jdk_shows_python_frames(path, jdk):
    assert re.search(r"shop.billing.spin\(\) line: \d", peers.jfr(jdk, "print", path))
    ours = Counter()
    for stack, count in collapsed(path, "--interpreter-frames", "--raw-names").items():
        ours[stack.removeprefix("[truncated];")] += count
    assert peers.jfr_stacks(jdk, path) == ours


def test_jfrconv_and_jmc_show_python_frames(path):
    expected = weight(collapsed(path), SPIN)
    assert weight(peers.jfrconv_stacks(path), SPIN) == expected
    assert weight(peers.jmc_stacks(path), SPIN) == expected


def test_scrub_keeps_names_and_drops_folders(path, tmp_path):
    scrubbed = tmp_path / "scrubbed.jfr"
    jfrtool("scrub", path, "-o", scrubbed)
    assert collapsed(scrubbed, "--lines") == collapsed(path, "--lines")
    assert b"billing.py" in scrubbed.read_bytes()
    for folder in (SCRIPTS, python("3.13").parents[1]):
        assert bytes(folder) not in scrubbed.read_bytes()


@pytest.mark.parametrize(
    ("glob", "secrets"),
    [
        ("shop", [b"shop", b"billing", b"Invoice", b"spin"]),
        ("*.Invoice", [b"Invoice"]),
        ("py*", []),
        ("*", [b"shop", b"Invoice", b"spin"]),
    ],
)
def test_scrub_hides_python_names_and_keeps_the_shape(path, tmp_path, glob, secrets):
    scrubbed = tmp_path / "scrubbed.jfr"
    jfrtool("scrub", path, "-o", scrubbed, "--hide", glob)
    assert not [each for each in secrets if each in scrubbed.read_bytes()]

    def shapes(recording):
        found = Counter()
        for stack, count in collapsed(recording, "--annotate").items():
            found[tuple(name.endswith("_[p]") for name in stack.split(";"))] += count
        return found

    assert shapes(scrubbed) == shapes(path)


def test_symbolize_keeps_the_folding(path, tmp_path):
    named = tmp_path / "named.jfr"
    jfrtool("symbolize", path, "-o", named)
    assert collapsed(named, "--managed-only", "--lines") == collapsed(
        path, "--managed-only", "--lines"
    )
    assert not weight(collapsed(named), "_PyEval_EvalFrameDefault")


def test_managed_only_leaves_the_java_frames_of_a_jvm():
    source = need_shared("corpus/files/grafana-async-profiler.jfr.gz")
    whole, managed = collapsed(source), collapsed(source, "--managed-only")
    kinds = {
        frame.name.replace(";", ":"): frame.kind for frame in api.open(source).profile().frames
    }
    expected = Counter()
    for stack, count in whole.items():
        kept = [name for name in stack.split(";") if kinds.get(name) not in ("native", "kernel")]
        expected[";".join(kept) or "[native code]"] += count
    assert managed == expected != whole
