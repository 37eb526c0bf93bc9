"""The CSV that the twins print: library, mode, operation, type, PEs, bytes, microseconds, check."""

import csv
import math
from pathlib import Path
from typing import NamedTuple


class TwinRow(NamedTuple):
    mode: str
    op: str
    type: str
    pes: int
    size: int


# For each row, each library's microseconds.
TwinTimes = dict[TwinRow, dict[str, float]]


def rows_in(output: str) -> str:
    """Leaves out other lines, such as a launcher's."""
    return "".join(f"{line}\n" for line in output.splitlines() if line.endswith(",ok"))


def read(paths: list[Path]) -> TwinTimes:
    """Where a row is repeated, the last one counts."""
    times: TwinTimes = {}
    for path in paths:
        lines = csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
        for number, fields in enumerate(lines, 1):
            if not "".join(fields).strip():
                continue
            try:
                library, mode, op, kind, pes, size, us, check = (field.strip() for field in fields)
                row, time = TwinRow(mode, op, kind, int(pes), int(size)), float(us)
            except ValueError:
                raise ValueError(
                    f"{path}:{number}: expected library,mode,op,type,pes,bytes,us,check"
                ) from None
            if check != "ok":
                raise ValueError(f"{path}:{number}: {library} gave a wrong result")
            if not 0 < time < math.inf:
                raise ValueError(f"{path}:{number}: {us} is no time")
            times.setdefault(row, {})[library] = time
    return times
