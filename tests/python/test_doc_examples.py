"""The manual's examples run as they are written. Those that need PyTorch or Ray run in tests/package/."""

import re
import shlex
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.support.docs import examples
from tests.support.models import normal
from tests.support.program import ROOT, run


@pytest.fixture(autouse=True)
def files_that_they_name(model_gn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(model_gn, "model_gn.onnx")
    (tmp_path / "data").mkdir()
    np.save("data/input_0.npy", normal(2, 3, 32, 32))
    Image.new("RGB", (64, 48), "teal").save("photo.jpg")
    (tmp_path / "classes.txt").write_text("\n".join("abcdefghij"))


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/tensorrt-api.md"])
def test_python_examples(page):
    blocks = [block for block in examples(page, "python") if "import torch" not in block]
    assert blocks
    exec("\n".join(blocks), {})


@pytest.mark.parametrize("page", ["docs/cli.md", "docs/ray.md"])
def test_command_lines(page):
    lines = [shlex.split(line, comments=True) for block in examples(page, "sh") for line in block.splitlines()]
    assert lines
    for program, *words in lines:
        assert program == "cutaway"
        assert run(*words).stdout


@pytest.mark.parametrize("guide", ["fix-a-model", "find-an-fp16-nan", "move-from-trtexec", "deploy"])
def test_guides(guide):
    page = f"docs/guides/{guide}.md"
    assert examples(page, "sh")
    for block in examples(page, "sh"):
        assert run(*shlex.split(block)[1:]).stdout
    for block in examples(page, "python"):
        exec(block, {})


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
