"""What pip puts on PATH for heddle-run and the other commands."""

import os
import signal
import sys
from pathlib import Path

from ._paths import get_prefix


def run() -> None:
    """Becomes the command under whose name it was started."""
    command = Path(get_prefix(), "bin", Path(sys.argv[0]).resolve().name)
    if not command.exists():
        sys.exit(f"{command.name} was left out of this build of the heddle package.")
    # Python ignores these, and a program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(command, [str(command), *sys.argv[1:]])
