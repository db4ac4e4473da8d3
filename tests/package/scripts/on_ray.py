"""Usage: on_ray.py MODEL CODE    Starts two Ray nodes on 127.0.0.1, uses them, and writes result.json."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import ray
from ray.cluster_utils import Cluster

import cutaway.ray

ROWS = 240
model, example = sys.argv[1:]
here = Path.cwd()


def image(index):
    return np.random.default_rng(index).standard_normal((3, 32, 32), np.float32)


def predict():
    arguments = cutaway.ray.predictor(model, workers=2, columns={"input": "image"}, device="cpu", tuning_seconds=1)

    class Watched(arguments["fn"]):
        """Notes each build, and kills one worker in the middle of a batch."""

        def __init__(self, *rest):
            build = cutaway.ray.build
            cutaway.ray.build = lambda *given, **more: (here / f"built-{os.getpid()}").touch() or build(*given, **more)
            super().__init__(*rest)

        def __call__(self, batch):
            result = super().__call__(batch)
            if ROWS // 4 in batch["id"] and not (here / "killed").exists():
                (here / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(0.05)
            return result | {"node": [ray.get_runtime_context().get_node_id()] * len(batch["id"])}

    items = [{"id": index, "image": image(index)} for index in range(ROWS)]
    data = ray.data.from_items(items, override_num_blocks=24)
    rows = data.map_batches(**arguments | {"fn": Watched}, batch_size=5).take_all()
    expected = cutaway.build(model, device="cpu", tuning_seconds=0).run(np.stack([item["image"] for item in items]))
    return {
        "ids": sorted(int(row["id"]) for row in rows),
        "error": max(float(abs(row["output"] - expected["output"][row["id"]]).max()) for row in rows),
        "nodes": len({row["node"] for row in rows}),
        "builds": len(list(here.glob("built-*"))),
        "killed": (here / "killed").exists(),
    }


def sweep(address):
    shapes = [word for shape in ("1x3x32x32", "2x3x32x32", "1x9") for word in ("--shapes", f"input:{shape}")]
    command = [Path(sys.executable).with_name("cutaway"), "sweep", model, "absent.onnx", *shapes, "--ray", address]
    done = subprocess.run([*command, "--iterations=2", "--tune=0", "--json"], capture_output=True, check=False)
    return json.loads(done.stdout)


cluster = Cluster()
try:
    options = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 200 << 20}
    cluster.add_node(include_dashboard=False, **options)
    cluster.add_node(**options)
    ray.init(address=cluster.address, log_to_driver=False)
    swept = sweep(cluster.address)
    Path("result.json").write_text(json.dumps({"sweep": swept, "predictor": predict()}))
    exec(example, {})
finally:
    ray.shutdown()
    cluster.shutdown()
