"""`jfrtool record`."""

from jfrtool.formats.errors import JfrtoolError


def record(command: list[str]) -> None:
    """Run a program and record where its CPU time goes."""
    raise JfrtoolError(f"cannot record {command[0]}: this build has no sampler")
