"""Batch inference on Ray Data. It needs the package's `ray` extra."""

import dataclasses
import tempfile
import time
import uuid
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import numpy as np
import ray

from cutaway._commands import call, check
from cutaway._engine import BuilderConfig, Engine, build, load
from cutaway._errors import Diagnostic, ModelError
from cutaway._network import ModelSource, as_network
from cutaway._shipping import files_of, unpacked

__all__ = ["predictor"]

_HEARTBEAT_SECONDS = 0.5
_LEASE_SECONDS = 15


def predictor(
    model: ModelSource,
    config: BuilderConfig | None = None,
    *,
    workers: int | None = None,
    columns: Mapping[str, str] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """The arguments that make `Dataset.map_batches` run a model: `data.map_batches(**predictor(...), batch_size=64)`.

    Each input is read from the column of its name, or from the one that `columns` gives for it. Those columns give way
    to one for each output, and the others pass through. `config` and `options` are as for `cutaway.build`.

    Each worker reserves one GPU, or else `threads` cores (by default 1). There are `workers` of them, or as many as Ray
    sees fit. One worker builds for each kind of device, and the rest load its engine.
    """
    network = as_network(model)
    chosen = dataclasses.replace(config or BuilderConfig(), **options)
    if errors := [found for found in check(network, shapes=chosen.shapes) if _stops_a_build(found)]:
        raise ModelError(errors)  # Here, and not from each worker in turn.
    files = ray.put(files_of(network))
    on_gpu = chosen.device.startswith("cuda") or (chosen.device == "auto" and "GPU" in ray.cluster_resources())
    device = "cuda" if on_gpu else chosen.device.replace("auto", "cpu")  # Ray shows a worker only its own GPU.
    chosen = dataclasses.replace(chosen, device=device, threads=chosen.threads or 1)
    shelf = ray.remote(_Shelf).options(num_cpus=0, max_restarts=-1, max_task_retries=-1).remote()
    return {
        "fn": _Predictor,
        "fn_constructor_args": ([files], chosen, dict(columns or {}), shelf),  # In a list, Ray leaves a reference be.
        "compute": ray.data.ActorPoolStrategy(size=workers) if workers else ray.data.ActorPoolStrategy(),
        "num_cpus": chosen.threads,
        "num_gpus": int(on_gpu),
    }


def _stops_a_build(diagnostic: Diagnostic) -> bool:
    return diagnostic.severity == "error" and diagnostic.code != "nodes-out-of-order"


class _Shelf:
    """Holds an engine for each kind of device, and lets one worker at a time build it."""

    def __init__(self) -> None:
        self._engines: dict[str, bytes] = {}
        self._leases: dict[str, tuple[str, float]] = {}

    def claim(self, kind: str, worker: str) -> bytes | bool:
        """The engine, or else whether `worker` is to build it. A builder that stops asking is taken for dead."""
        if kind in self._engines:
            return self._engines[kind]
        builder, last_seen = self._leases.get(kind, (worker, 0))
        if builder != worker and time.monotonic() - last_seen < _LEASE_SECONDS:
            return False
        self._leases[kind] = (worker, time.monotonic())
        return True

    def put(self, kind: str, engine: bytes) -> None:
        self._engines[kind] = engine


class _Predictor:
    def __init__(self, files: list[Any], config: BuilderConfig, columns: dict[str, str], shelf: Any) -> None:
        self._engine = _shared_engine(files[0], config, shelf)
        self._columns = {tensor.name: columns.get(tensor.name, tensor.name) for tensor in self._engine.inputs}

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        inputs = {name: _stacked(batch[column]) for name, column in self._columns.items() if column in batch}
        rest = {column: values for column, values in batch.items() if column not in self._columns.values()}
        return rest | self._engine.run(inputs)


def _stacked(column: Any) -> Any:
    """Ray gives a column of lists as an array of arrays."""
    return np.stack(column) if column.dtype == object else column


def _shared_engine(files: Any, config: BuilderConfig, shelf: Any) -> Engine:
    machine = call("doctor")
    on_gpu = config.device == "cuda" and machine["gpus"]
    kind = machine["gpus"][0]["name"] if on_gpu else f"{machine['cpu']['name']} {machine['cpu']['instruction_set']}"
    worker = uuid.uuid4().hex
    while (answer := ray.get(shelf.claim.remote(kind, worker))) is False:
        time.sleep(_HEARTBEAT_SECONDS)

    with tempfile.TemporaryDirectory(prefix="cutaway-") as folder:
        path = Path(folder, "engine")
        if answer is not True:
            path.write_bytes(answer)
            return load(path, device=config.device, progress=False)
        with ThreadPoolExecutor(1) as pool:
            building = pool.submit(_build_and_save, files, config, path)
            while wait([building], _HEARTBEAT_SECONDS).not_done:
                shelf.claim.remote(kind, worker)
        engine = building.result()
        ray.get(shelf.put.remote(kind, path.read_bytes()))
        return engine


def _build_and_save(files: Any, config: BuilderConfig, path: Path) -> Engine:
    with unpacked(ray.get(files)) as model:
        engine = build(model, config, progress=False)
        engine.save(path)
        return engine
