"""Which files are found, and which are refused."""

import os
import random
import shutil
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from jfrtool.formats.jfr.native_frames import Module, survey
from jfrtool.formats.observer import Observer
from jfrtool.formats.recording import Recording
from jfrtool.recorder.symbols import search
from jfrtool.recorder.symbols.lookup import Lookup
from support.command import collapsed
from support.debug_files import assert_agrees, compile_program, objcopy, ship, symbolize
from support.requirements import need_program
from support.sampling import run

HOT_PATH = ";main;outer;elsewhere;outer"


@cache
def other_build():
    return compile_program("gcc", "-O1")


@cache
def recorded_module():
    addresses = survey(Recording([ship().recording], Observer())).addresses
    return next(each for each in addresses.items() if each[0].name == "app")


def look_up(*folders, **changes):
    """The answer for the program's addresses, and the notes."""
    module, addresses = recorded_module()
    notes = []
    answer = Lookup(folders, Observer(), notes.append).describe(
        module._replace(**changes), addresses
    )
    return answer, "\n".join(notes)


def has_lines(answer):
    return any(place.frames[0].line for place in answer.places.values())


def put(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, path))


def test_the_binary_where_it_ran():
    put(ship().unstripped, ship().ran_at)
    try:
        assert_agrees(ship(), symbolize(ship().recording)[0])
    finally:
        ship().ran_at.unlink()


@pytest.mark.parametrize("place", ["bin/app.dbg", "bin/.debug/app.dbg", "system/{bin}/app.dbg"])
def test_a_debug_link(place, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "SYSTEM_FOLDER", tmp_path / "system")
    binary = put(ship().stripped, tmp_path / "bin/app")
    debug = put(ship().debug, tmp_path / place.format(bin=binary.parent))
    answer, _ = look_up(path=str(binary))
    assert answer.source == debug and has_lines(answer)


def test_the_systems_build_id_tree(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "SYSTEM_FOLDER", tmp_path)
    build_id = ship().build_id
    debug = put(ship().debug, tmp_path / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug")
    answer, _ = look_up()
    assert answer.source == debug and has_lines(answer)


def test_any_name_at_any_depth_of_a_debug_dir(tmp_path):
    put(other_build(), tmp_path / "a/release-1")
    debug = put(ship().debug, tmp_path / "b/c/release-2")
    answer, _ = look_up(tmp_path)
    assert answer.source == debug and has_lines(answer)


def test_mini_debug_info_gives_names_and_a_debug_file_adds_the_rest_later(tmp_path):
    mini, folder = tmp_path / "mini", tmp_path / "bin"
    folder.mkdir()
    objcopy("--strip-debug", ship().debug, mini)
    run(need_program("xz"), mini)
    objcopy(f"--add-section=.gnu_debugdata={mini}.xz", ship().stripped, folder / "app")
    named, _ = symbolize(ship().recording, folder)
    assert any(stack.endswith(HOT_PATH) for stack in collapsed(named, "--lines"))
    assert_agrees(ship(), symbolize(named, ship().debug.parent)[0])


def test_a_file_of_another_build_is_never_used(tmp_path):
    places = (
        "app",
        "app.debug",
        "bin/app",
        f".build-id/{ship().build_id[:2]}/{ship().build_id[2:]}.debug",
    )
    impostors = [put(other_build(), tmp_path / each) for each in places]
    answer, notes = look_up(tmp_path, path=str(tmp_path / "bin/app"))
    assert answer == ({}, None)
    assert all(f"{each} is not used: its build id is" in notes for each in impostors)


def test_a_debug_link_to_another_build_is_not_followed(tmp_path):
    binary = put(ship().stripped, tmp_path / "app")
    put(other_build(), tmp_path / "app.dbg")
    answer, notes = look_up(path=str(binary))
    assert not answer.places and "app.dbg is not used" in notes


def test_without_a_build_id_only_the_user_can_name_the_file(tmp_path):
    shipped = ship("gcc", "-Wl,--build-id=none")
    binary = put(shipped.unstripped, tmp_path / "bin/app")
    assert look_up(build_id="", path=str(binary))[0] == ({}, None)

    put(shipped.stripped, tmp_path / "app")
    put(shipped.debug, tmp_path / "app.dbg")
    named, said = symbolize(shipped.recording, tmp_path)
    assert "app has no build id" in said and "may be another build's" in said
    assert_agrees(shipped, named)

    with (tmp_path / "app.dbg").open("ab") as debug:
        debug.write(b"changed")
    answer, notes = look_up(tmp_path, build_id="")
    assert not answer.places and "its checksum differs" in notes


def test_names_in_a_recording_lead_nowhere_else(tmp_path):
    """Were the file outside reached, it would be used, or be reported as another build's."""
    inside, outside = tmp_path / "inside", put(ship().debug, tmp_path / "outside.debug")
    (inside / ".build-id").mkdir(parents=True)
    assert look_up(inside, name="../outside") == (({}, None), "")
    assert look_up(inside, name=str(outside)) == (({}, None), "")
    assert look_up(inside, build_id="..../outside") == (({}, None), "")
    assert look_up(inside, name="a\0b", path="/a\0b") == (({}, None), "")

    link = tmp_path / "link"
    link.write_bytes(b"../outside.debug".ljust(24, b"\0"))
    objcopy(f"--update-section=.gnu_debuglink={link}", ship().stripped, inside / "app")
    assert look_up(inside) == (({}, inside / "app"), "")


def test_a_pipe_is_not_opened(tmp_path):
    """Opening it would wait for ever."""
    os.mkfifo(tmp_path / "app")
    assert look_up(tmp_path, path=str(tmp_path / "app")) == (({}, None), "")


def test_a_cut_debug_file_is_reported_and_the_next_one_used(tmp_path):
    (tmp_path / "app.debug").write_bytes(ship().debug.read_bytes()[:3000])
    answer, notes = look_up(tmp_path, ship().debug.parent)
    assert "app.debug is not used: it is corrupt" in notes
    assert answer.source == ship().debug


def test_a_corrupt_debug_file_is_a_note(tmp_path):
    content, chance, noted = ship().debug.read_bytes(), random.Random(1), 0
    for _ in range(30):
        corrupt = bytearray(content)
        at = chance.randrange(len(corrupt) - 64)
        corrupt[at : at + 64] = chance.randbytes(64)
        (tmp_path / "app.debug").write_bytes(corrupt)
        noted += "corrupt" in look_up(tmp_path)[1]
    assert noted


@pytest.fixture
def server(monkeypatch):
    """On loopback. It sends `content` for the program's debug file, and 404 for all else."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            if self.path != f"/buildid/{ship().build_id}/debuginfo" or not server.content:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Length", len(server.content) + server.withheld)
            self.end_headers()
            self.wfile.write(server.content)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.content, server.withheld = [], ship().debug.read_bytes(), 0
        server.url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_download_is_used_and_kept(server):
    assert_agrees(ship(), symbolize(ship().recording)[0])
    server.asked.clear()
    assert has_lines(look_up()[0]) and not server.asked


def test_no_server_is_asked_needlessly(server, monkeypatch):
    assert has_lines(look_up(ship().debug.parent)[0])
    look_up(build_id="../../admin?x")
    monkeypatch.delenv("DEBUGINFOD_URLS")
    assert not look_up()[0].places and not server.asked


@pytest.mark.parametrize(
    ("content", "withheld", "problem"),
    [
        (lambda: b"", 0, "it does not have one"),
        (lambda: b"<html>Please log in</html>", 0, "no ELF file"),
        (lambda: other_build().read_bytes(), 0, "another build id"),
        (lambda: ship().debug.read_bytes(), 1, "cut short"),
    ],
)
def test_a_bad_answer_is_a_note_and_is_not_kept(server, tmp_path, content, withheld, problem):
    server.content, server.withheld = content(), withheld
    answer, notes = look_up()
    assert not answer.places and problem in notes
    assert not [each for each in (tmp_path / "cache").rglob("*") if each.is_file()]


def test_a_server_that_is_down_is_asked_once(server, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler, bind_and_activate=False) as down:
        down.server_bind()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{down.server_port} {server.url}")
        notes = []
        lookup = Lookup([], Observer(), notes.append)
        assert has_lines(lookup.describe(*recorded_module()))
        lookup.describe(Module("other", "", "abcd"), [1])
    assert sum("refused" in each for each in notes) == 1
