"""All that is public, one item a line. `./dev python -m tests.formats.surface` writes it to surface.txt."""

import dataclasses
import enum
import importlib
import inspect
import re
import sys
from pathlib import Path
from unittest import mock

from tests.formats.json_fields import json_fields
from tests.support.program import ROOT, run

PINNED = Path(__file__).with_name("surface.txt")


def command_line():
    for command in re.findall(r"^  (\w+)  ", run("--help").stdout, re.MULTILINE):
        text = run(command, "--help").stdout
        if command == "trtexec":  # Those that it refuses are no promise.
            flags = re.findall(r"--\w+=?", " ".join(re.findall(r"^  --.*", text.partition("=== Refused")[0], re.M)))
        else:
            flags = re.findall(r"^  (\S.*?)  ", text, re.MULTILINE)
        yield from (f"cutaway {command} {flag}" for flag in sorted(flags))
    codes = re.findall(r'^CUTAWAY_CODE\(\w+, "(.+?)", (\w+)', (ROOT / "src/base/codes.inc").read_text(), re.MULTILINE)
    yield from (f"code {name}, blaming {blame}" for name, blame in sorted(codes))


def variables():
    """The table of the command line's page. The switches for finding a faulty kernel are no promise."""
    table = (ROOT / "docs/cli.md").read_text()
    sources = "".join(path.read_text() for path in (ROOT / "src").rglob("*.cpp"))
    yield from (f"variable {name}" for name in re.findall(r"^\| `([A-Z_]+)`", table, re.M) if f'"{name}"' in sources)


def parameters(function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for name, each in signature.parameters.items() if name[0] != "_"]
    return signature.replace(parameters=bare, return_annotation=signature.empty)


def members(name, kind):
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{each.name} = {each.value}" for each in kind)
    elif dataclasses.is_dataclass(kind):
        yield f"{name}{parameters(kind)}"
    else:
        yield f"class {name}({', '.join(base.__name__ for base in kind.__bases__)})"
        assigned = re.findall(r"\bself\.([a-z]\w*) = ", inspect.getsource(kind))
        yield from (f"{name}.{attribute}" for attribute in sorted(set(assigned)))
    for member, value in sorted(vars(kind).items()):
        if member.startswith("_") or isinstance(value, enum.Enum):
            continue
        if inspect.isroutine(value) and callable(getattr(kind, member)):
            yield f"{name}.{member}{parameters(getattr(kind, member))}"
        elif not dataclasses.is_dataclass(kind):
            yield f"{name}.{member}"


def python():
    modules = [importlib.import_module(name) for name in ("cutaway", "cutaway.backend", "cutaway.inspect")]
    with mock.patch.dict(sys.modules, ray=mock.MagicMock()):  # Only a signature is read, so Ray need not be there.
        modules.append(importlib.import_module("cutaway.ray"))
    for module in modules:
        for name in sorted(module.__all__):
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            yield from members(path, value) if inspect.isclass(value) else [f"{path}{parameters(value)}"]


def cpp():
    """The headers' declarations, in their order, on which braced initialisers depend."""
    for header in sorted((ROOT / "include" / "cutaway").glob("*.h")):
        text = re.sub(r"//.*|/\*(?s:.*?)\*/|#(?!define).*", "", header.read_text())
        text = re.sub(r" private:(?s:.*?)\n}", "}", text)
        for declaration in re.split(r"(?<=;)\s*\n", text):
            if re.search(r"\w", declaration):
                yield f"{header.name}: {' '.join(declaration.split())}"


def surface():
    return [*command_line(), *variables(), *json_fields(), *python(), *cpp()]


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n")
