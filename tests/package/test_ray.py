"""The predictor and the sweep, on a real cluster of two nodes."""

import json
import shutil
import tempfile

import pytest

from tests.package.environments import SCRIPTS, Environment
from tests.support.docs import examples

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def result(wheel, model_gn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ray")
    environment = Environment(folder, f"{wheel}[ray]")
    # Without this file in its home, Ray asks the clouds' metadata servers where it is, even with reporting off.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with tempfile.TemporaryDirectory() as short_path:  # Ray's sockets lie under it.
        environment.run(
            environment.python,
            SCRIPTS / "on_ray.py",
            shutil.copy(model_gn, folder),
            *examples("docs/ray.md", "python"),
            HOME=str(folder),
            RES_OPTIONS="attempts:0",  # No name is looked up beyond this machine.
            RAY_TMPDIR=short_path,
            RAY_USAGE_STATS_ENABLED="0",
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # On Linux too, this keeps each node's address at 127.0.0.1.
        )
    return json.loads((folder / "result.json").read_text())


def test_a_killed_worker_loses_and_doubles_no_row(result):
    assert result["predictor"]["killed"]
    assert result["predictor"]["ids"] == list(range(240))
    assert result["predictor"]["error"] < 1e-4


def test_two_nodes_share_one_build(result):
    assert (result["predictor"]["nodes"], result["predictor"]["builds"]) == (2, 1)


def test_a_sweep_records_its_failures(result):
    rows = result["sweep"]["rows"]
    assert [row["inputs"][0]["shape"][0] for row in rows[:2]] == [1, 2]
    assert [row["diagnostics"][0]["code"] for row in rows[2:]] == ["input-shape"] + ["cannot-read"] * 3
