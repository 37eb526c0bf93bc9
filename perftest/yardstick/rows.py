"""The CSV that yardstick.cu prints: scope, operation, PEs, bytes, microseconds, check."""

import csv
from typing import NamedTuple


class Row(NamedTuple):
    scope: str
    op: str
    pes: int
    size: int


Times = dict[Row, float]


def parse(text: str) -> Times:
    """The rows that passed their check. Other lines, such as a launcher's, are left out."""
    lines = [fields for fields in csv.reader(text.splitlines()) if len(fields) == 6 and fields[5] == "ok"]
    return {Row(scope, op, int(pes), int(size)): float(us) for scope, op, pes, size, us, _ in lines}


def to_csv(times: Times) -> str:
    return "".join(f"{row.scope},{row.op},{row.pes},{row.size},{us},ok\n" for row, us in times.items())
