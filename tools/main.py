"""The command line of `./dev`."""

import argparse
import os
from collections.abc import Sequence

from tools.build import build
from tools.provision import PYTHON
from tools.shell import DevError, say


def main(arguments: Sequence[str]) -> int:
    try:
        if arguments and arguments[0] == "python":
            python = PYTHON.ensure() / "bin" / "python"
            os.execv(python, [python, *arguments[1:]])
        parser = argparse.ArgumentParser(prog="./dev")
        commands = parser.add_subparsers(dest="command", required=True)
        commands.add_parser("build").add_argument("targets", nargs="*")
        build(parser.parse_args(arguments).targets)
    except DevError as error:
        say(str(error))
        return 1
    return 0
