"""The Ray client of `cutaway sweep --ray`: `python -m cutaway._ray_sweep JOB` writes N.json beside JOB for cell N."""

import json
import sys
from pathlib import Path
from typing import Any

import ray

from cutaway import Error, Network
from cutaway._commands import call
from cutaway._shipping import Files, files_of, unpacked

Row = dict[str, Any]


def measure(model: str, options: dict[str, Any]) -> Row:
    """As a local sweep of one cell, which survives a crash and says what happened."""
    rows: list[Row] = call("sweep", model, progress=False, **options)["rows"]
    return rows[0]


def measure_shipped(files: Files, options: dict[str, Any]) -> Row:
    with unpacked(files) as model:
        return measure(str(model), options)


def submit(options: dict[str, Any], files: Any) -> Any:
    """A cell gets a GPU or its cores to itself, so that its times mean something."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    device = options.get("device", "auto")
    if device.startswith("cuda") or (device == "auto" and any(node.get("GPU") for node in nodes)):
        resource, amount = "GPU", 1
        options = options | {"device": "cuda"}  # Ray shows the task only its own.
    else:
        smallest = min((int(node["CPU"]) for node in nodes if node.get("CPU")), default=1)
        resource, amount = "CPU", int(options.get("threads", 0)) or smallest
        options = options | {"device": "cpu" if device == "auto" else device, "threads": amount}
    if all(node.get(resource, 0) < amount for node in nodes):
        sys.exit(f"no node of the cluster has {amount} {resource}")
    task = ray.remote(measure_shipped).options(**{f"num_{resource.lower()}s": amount})
    return task.remote(files, options)


def lost(error: Exception) -> Row:
    remedy = "check that the node has `cutaway[ray]` and enough memory; the same command tries this cell again"
    found = {"severity": "error", "code": "worker-died", "message": f"Ray lost the cell: {error}", "help": [remedy]}
    return {"diagnostics": [found | {"node": None, "labels": [], "origins": []}]}


def main(job_file: Path) -> None:
    job = json.loads(job_file.read_text())

    def deliver(index: int, row: Row) -> None:
        partial = job_file.with_name("partial")
        partial.write_text(json.dumps(row))
        partial.rename(job_file.with_name(f"{index}.json"))

    ray.init(address=job["address"], log_to_driver=False)
    shipped: dict[str, Any] = {}
    running = {}
    for index, cell in enumerate(job["cells"]):
        options = dict(word.removeprefix("--").split("=", 1) for word in cell["options"]) | {"timeout": job["timeout"]}
        try:
            if cell["model"] not in shipped:
                shipped[cell["model"]] = ray.put(files_of(Network(cell["model"])))
        except (Error, OSError):  # There is nothing to ship, and failing here gives the usual diagnosis.
            deliver(index, measure(cell["model"], options))
            continue
        running[submit(options, shipped[cell["model"]])] = index
    while running:
        (done,), _ = ray.wait(list(running))
        try:
            row = ray.get(done)
        except ray.exceptions.RayError as error:
            row = lost(error)
        deliver(running.pop(done), row)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
