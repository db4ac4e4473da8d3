"""Diagnostics, and the exceptions that carry them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Label:
    """A remark on one operand of the node at fault."""

    tensor: str
    type: str
    message: str


@dataclass(frozen=True)
class Diagnostic:
    """One finding. `str()` gives it as the program prints it."""

    severity: Literal["error", "warning", "note"]
    code: str
    """Stable, such as "shape-mismatch"."""
    message: str
    node: str | None = None
    labels: tuple[Label, ...] = ()
    notes: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    """The upstream nodes and tensors that explain it."""
    help: tuple[str, ...] = ()
    _text: str = field(default="", repr=False)

    def __str__(self) -> str:
        return self._text


class Error(RuntimeError):
    """The base of all that Cutaway raises."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = list(diagnostics)

    @property
    def code(self) -> str:
        """That of the first error among the diagnostics."""
        return next(found.code for found in self.diagnostics if found.severity == "error")

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


class ModelError(Error):
    """The model, the engine or another file is missing, damaged or wrong."""


class InputError(Error, ValueError):
    """A tensor has the wrong name, shape or type, or holds an index that is out of range."""


class UsageError(Error, ValueError):
    """An option is unknown or malformed."""


class MachineError(Error):
    """This machine cannot do it: no GPU, a missing library, no memory."""


class InternalError(Error):
    """A fault in Cutaway."""


def diagnostics_from(records: Iterable[tuple[Any, ...]]) -> list[Diagnostic]:
    return [
        Diagnostic(severity, code, message, node or None, tuple(Label(*label) for label in labels), *rest)
        for severity, code, message, node, labels, *rest in records
    ]


def error_from(exit_status: int, records: Iterable[tuple[Any, ...]]) -> Error:
    """The native module raises what this returns."""
    error = {1: ModelError, 2: UsageError, 3: MachineError}.get(exit_status, InternalError)(diagnostics_from(records))
    if error.code.startswith("input-") or error.code == "index-out-of-range":
        return InputError(error.diagnostics)
    return error


def usage_error(message: str, remedy: str) -> UsageError:
    text = f"error[usage]: {message}\n   = help: {remedy}"
    return UsageError([Diagnostic("error", "usage", message, help=(remedy,), _text=text)])
