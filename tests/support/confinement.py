"""Records a scenario as an unprivileged user."""

import shutil
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from jfrtool.recorder.library import find_library
from support.requirements import need_program
from support.sampling import Recorded, run

NOBODY = 65534


@cache
def _open_folder():
    """The checkout and the interpreter may lie where only their owner can look."""
    folder = TemporaryDirectory(prefix="jfrtool-open-")
    Path(folder.name).chmod(0o755)
    return folder


def record_as_nobody(options, program, *arguments, before=(), user=NOBODY):
    folder = Path(mkdtemp(dir=_open_folder().name))
    folder.chmod(0o777)
    library, program = (shutil.copy(each, folder) for each in (find_library(), program))
    path = folder / "rec.jfr"
    change = need_program("setpriv"), "--reuid", user, "--regid", NOBODY, "--clear-groups"
    variables = f"LD_PRELOAD={library}", f"JFRTOOL_OPTIONS={options},file={path}"
    return Recorded(path, run(*before, *change, "env", *variables, program, *arguments, cwd=folder))
