"""The sampler library, and the environment that preloads it."""

import hashlib
import os
import platform
import re
import sys
from pathlib import Path

from jfrtool.formats.errors import JfrtoolError

# AddressSanitizer refuses to run unless its library is the first one loaded, or told this.
_ASAN_SETTING = b"verify_asan_link_order=0"
# As the kernel names them: x86 and little-endian ARM, with 32 or 64 bits.
_MACHINES = r"x86_64|i[3-6]86|aarch64|armv\w+l"


def find_library() -> Path:
    if sys.platform != "linux":
        raise JfrtoolError("record needs Linux; recordings can be converted on any system")
    if not re.fullmatch(_MACHINES, platform.machine()):
        raise JfrtoolError(f"record needs an x86 or ARM system, not {platform.machine()}")
    if platform.libc_ver()[0] != "glibc":
        raise JfrtoolError("record needs a system with glibc")
    library = Path(__file__).absolute().with_name("libjfrsampler.abi3.so")
    if not library.is_file():
        raise JfrtoolError(f"the sampler library {library} is missing; install jfrtool again")
    return library


def find_header() -> Path:
    """Where a wheel has it, or else a checkout."""
    package = Path(__file__).resolve().parent.parent
    for header in (package / "include/jfrtool.h", package / "native/include/jfrtool.h"):
        if header.is_file():
            return header
    raise JfrtoolError("jfrtool.h is missing; install jfrtool again")


def preloading_environment(library: Path, options: str) -> dict[bytes, bytes]:
    """The user's own preloads stay in front, as they would be without the sampler."""
    environment = original_environment()
    ours = bytes(nameable(library))
    preloads = re.findall(rb"[^: ]+", environment.get(b"LD_PRELOAD", b""))
    # Two copies of the sampler, as under an outer `record`, would both obey the options.
    theirs = [each for each in preloads if not each.endswith(os.fsencode(library.name))]
    return environment | {
        b"LD_PRELOAD": b":".join([*theirs, ours]),
        b"JFRTOOL_OPTIONS": os.fsencode(options),
        b"ASAN_OPTIONS": b":".join(filter(None, [_ASAN_SETTING, environment.get(b"ASAN_OPTIONS")])),
    }


def original_environment() -> dict[bytes, bytes]:
    """Python sets LC_CTYPE when it starts in the C locale, which would change the program."""
    # Python refuses to pass on a variable that has no name.
    environment = {name: value for name, value in os.environb.items() if name}
    try:
        given = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return environment
    environment.pop(b"LC_CTYPE", None)
    pairs = (each.partition(b"=") for each in given)
    return environment | {name: value for name, _, value in pairs if name == b"LC_CTYPE"}


def nameable(library: Path) -> Path:
    """LD_PRELOAD has no quoting, so an awkward path gets a link that outlasts the run."""
    if not re.search(r"[ :$]", str(library)):
        return library
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    link = cache / "jfrtool" / hashlib.sha256(bytes(library)).hexdigest()[:16] / library.name
    if re.search(r"[ :$]", str(link)):
        raise JfrtoolError(
            f"cannot preload {library}: its path has a space, colon or dollar sign; "
            "set XDG_CACHE_HOME to a folder that has none"
        )
    try:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(library)
    except OSError as error:
        if link.resolve() != library.resolve():
            raise JfrtoolError(f"cannot write {link}: {error.strerror}") from error
    return link
