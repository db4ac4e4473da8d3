"""The `cutaway` command of an installed package: it hands over to the program."""

import os
import signal
import sys
from typing import NoReturn

from cutaway._interpreter import name_this_python

PROGRAM = os.path.join(os.path.dirname(__file__), "bin", "cutaway")


def main() -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    name_this_python()
    os.execv(PROGRAM, [sys.argv[0], *sys.argv[1:]])  # Started through a link, the program goes by the link's name.


if __name__ == "__main__":
    main()
