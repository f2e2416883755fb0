"""Generated code gets its names from the process's perf map, if that can be trusted."""

import os
import re
from pathlib import Path

import pytest

from support.outside import run_to_end, running
from support.requirements import need, need_program
from support.sampling import PROGRAMS, assert_sampled, build, new_path, record


def test_javascript_functions_are_named_and_their_stacks_are_whole():
    flags = "--perf-basic-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining"
    recorded = record(need_program("node"), *flags, PROGRAMS / "busy.js")
    Path(f"/tmp/perf-{int(recorded.done.stdout)}.map").unlink()
    frames = "<anonymous> (busy.js:1);outer (busy.js:7);inner (busy.js:1)"
    assert recorded.ms_under(frames) > 500, recorded.stacks.most_common(3)
    assert all(";node::Start" in stack for stack in recorded.stacks if frames in stack)
    assert not [stack for stack in recorded.stacks if frames in stack and "[truncated]" in stack]
    files = {each.sourceFile for each in recorded.recording.events("jfrtool.Function")}
    assert str(PROGRAMS / "busy.js") in files


def record_generator(*arguments, flags=()):
    recorded = record(build("generates.c", *flags), *arguments)
    Path(recorded.done.stdout.strip()).unlink()
    return recorded


def test_a_large_program_is_not_searched_for_the_code_that_it_generates():
    flags = "-no-pie", f"-DPADDING={16 << 20}"
    recorded = record_generator("beside_a_large_program", flags=flags)
    assert recorded.under("generated;called_back")
    # The kernel maps a file's pages in runs of up to 512.
    assert int(re.search(r"pages touched: (\d+)", recorded.done.stderr)[1]) <= 1024


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Stub:Add two", "Stub:Add two"),
        ("JS:^get size /my app/set.js:3:9", "get size (set.js:3)"),
        ("JS:*run file:///my/app.mjs:3:9", "run (app.mjs:3)"),
        ("%n\x1b[2J", "%n?[2J"),
        ("bad \udcff byte", "bad \ufffd byte"),
    ],
    ids=["plain", "spaces", "url", "control", "not-utf-8"],
)
def test_a_name_is_only_text_and_bad_lines_are_skipped(written, shown):
    assert_sampled(record_generator("named", written), f"{shown};called_back", 200)


def test_a_very_long_name_is_cut():
    stack, _ = record_generator("named", "x" * 100_000).stacks.most_common(1)[0]
    assert 900 < len(stack.split(";")[-2]) < 1024


def test_an_address_that_is_used_again_gets_the_new_name():
    recorded = record_generator("reuses_address")
    assert recorded.under("old_name;called_back")
    assert recorded.ms_under("new_name;called_back") > 120


@pytest.mark.parametrize("scenario", ["another_users", "left_over", "a_link", "a_pipe"])
def test_a_map_that_is_not_the_processs_own_is_ignored(scenario):
    need(scenario != "another_users" or os.geteuid() == 0, "root")
    assert_sampled(record_generator(scenario), "[unknown];called_back", 200)


@pytest.mark.parametrize(
    ("place", "shown"), [(Path.hardlink_to, "generated"), (Path.symlink_to, "[unknown]")]
)
def test_by_pid_a_link_to_tmp_stays_in_the_targets_root(place, shown):
    need(os.geteuid() == 0, "root")
    root = new_path("root")
    (root / "scratch").mkdir(parents=True)
    (root / "tmp").symlink_to("/scratch")
    with running(build("generates.c"), "waits_in_a_root", root, "/written") as target:
        name = Path(target.stdout.readline().strip()).name
        place(root / "scratch" / name, root / "written")
        assert_sampled(run_to_end(target), f"{shown};called_back", 200)
