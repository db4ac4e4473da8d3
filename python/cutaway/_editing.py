"""`cutaway edit` and `cutaway diff`."""

import os
from collections.abc import Sequence
from typing import Any

from cutaway._commands import call
from cutaway._engine import Shapes
from cutaway._network import FileSource, ModelSource


def edit(
    model: ModelSource,
    output: str | os.PathLike[str],
    *,
    sort: bool = False,
    extract_from: Sequence[str] = (),
    extract_to: Sequence[str] = (),
    add_output: Sequence[str] = (),
    remove_output: Sequence[str] = (),
    dynamic_batch: bool = False,
    shapes: Shapes | None = None,
    opset: int | None = None,
    fix_for: str | None = None,
    fold: bool = False,
    fp16: bool = False,
    fp32_nodes: Sequence[str] = (),
    prune: bool = False,
    tolerance: float | None = None,
    verify: bool = True,
) -> dict[str, Any]:
    """Writes the edited model to `output`, and returns its `changes`, `relative_error`, `files` and `diagnostics`.

    The edits are applied in the order above. Where one would change the answers, it raises, and writes nothing.
    """
    return call(
        "edit",
        model,
        output=output,
        sort=sort,
        extract_from=extract_from,
        extract_to=extract_to,
        add_output=add_output,
        remove_output=remove_output,
        dynamic_batch=dynamic_batch,
        shapes=shapes,
        opset=opset,
        fix_for=fix_for,
        fold=fold,
        fp16=fp16,
        fp32_nodes=fp32_nodes,
        prune=prune,
        tolerance=tolerance,
        no_verify=not verify,
    )


def diff(a: FileSource, b: FileSource, **options: Any) -> dict[str, Any]:
    """The JSON of `cutaway diff` for two models or two reports, with its options as keywords: `tolerance=1e-3`."""
    return call("diff", a, b, **options)
