"""`jfrtool symbolize`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jfrtool.cli import options as o
from jfrtool.cli.destination import STANDARD_OUTPUT, destination
from jfrtool.cli.terminal import note, reading
from jfrtool.formats.errors import JfrtoolError
from jfrtool.formats.outputs import OUTPUTS
from jfrtool.formats.recording import Recording

if TYPE_CHECKING:
    from jfrtool.formats.jfr.native_frames import Places


def symbolize(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="Recordings by `jfrtool record`.", readable=False),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "-o", "--output", metavar="FILE", help="The new recording; - is stdout.", readable=False
        ),
    ],
    debug_dirs: Annotated[
        list[Path] | None,
        typer.Option(
            "--debug-dir",
            metavar="DIR",
            help="A folder with debug files or binaries, at any depth. Can be repeated.",
            exists=True,
            file_okay=False,
        ),
    ] = None,
    strict: o.Strict = False,
) -> None:
    """Add names, source lines and inlined frames from debug files, found by build id.

    Servers in DEBUGINFOD_URLS are asked for the files that are not on this machine.
    """
    with (
        reading(inputs, strict) as recording,
        destination(output, OUTPUTS["jfr"], recording.files) as out,
    ):
        from jfrtool.formats.jfr import native_frames

        native_frames.write(recording, _look_up(recording, debug_dirs or []), out)
    if output != STANDARD_OUTPUT:
        note(f"wrote {output}")


def _look_up(recording: Recording, folders: Sequence[Path]) -> "Places":
    from jfrtool.formats.jfr.native_frames import survey
    from jfrtool.recorder.symbols.lookup import Lookup

    if "jfrtool.Function" not in recording.event_counts:
        raise JfrtoolError(
            f"{recording.name}: has no addresses to look up; "
            "only the native frames of `jfrtool record` have them"
        )
    wanted = survey(recording)
    lookup = Lookup(folders, recording.observer, lambda text: note(f"note: {text}"))
    places, has_news = {}, False
    for module, addresses in sorted(wanted.addresses.items()):
        places[module], source = lookup.describe(module, addresses)
        real = {address: place.frames[-1] for address, place in places[module].items()}
        unnamed = wanted.unnamed[module]
        named = sum(1 for address in unnamed if address in real and real[address].name)
        lined = sum(any(each.line for each in place.frames) for place in places[module].values())
        has_news |= bool(named or lined)
        if not source:
            note(f"{module.name}: {_why_missing(module.build_id)}")
            continue
        names = f"names for {named:,} of {len(unnamed):,} unnamed addresses, " if unnamed else ""
        note(f"{module.name}: {names}lines for {lined:,} of {len(addresses):,}, from {source}")
        if not module.build_id:
            note(f"warning: {module.name} has no build id, so {source} may be another build's")
    if not has_news:
        why = (
            "no debug file with more to say was found; give --debug-dir or set DEBUGINFOD_URLS"
            if wanted.addresses
            else "no frame is left to look up"
        )
        raise JfrtoolError(f"{recording.name}: nothing could be added, as {why}")
    return places


def _why_missing(build_id: str) -> str:
    if build_id:
        return f"no file with the build id {build_id} was found"
    return "has no build id, so only a file of its name in a --debug-dir can be used"
