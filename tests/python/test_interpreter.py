import os
import sys

from cutaway._interpreter import name_this_python


def test_a_parents_python_gives_way_and_the_users_does_not(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    for python in ("parent", "child"):
        monkeypatch.setattr(sys, "executable", python)
        name_this_python()
        assert os.environ["CUTAWAY_PYTHON"] == python
    os.environ["CUTAWAY_PYTHON"] = "chosen"
    name_this_python()
    assert os.environ["CUTAWAY_PYTHON"] == "chosen"
