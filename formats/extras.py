"""The heavy libraries that only some features need."""

import importlib
import shlex
import sys

from jfrtool.formats.errors import JfrtoolError


def require(package: str, feature: str) -> None:
    """For a package whose module has the same name."""
    try:
        importlib.import_module(package)
    except ModuleNotFoundError as error:
        install = f"{shlex.quote(sys.executable)} -m pip install {package}"
        raise JfrtoolError(f"{feature} needs {package}; install it with: {install}") from error
