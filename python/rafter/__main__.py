"""The rafter command, which is the program that stands beside the extension."""

import os
import signal
import sys

from . import _native


def main() -> None:
    program = os.path.join(os.path.dirname(_native.__file__), "rafter")
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
