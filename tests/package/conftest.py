import os
from pathlib import Path

import pytest

from tools.package import wheel as build_wheel


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """For Python 3.12. $CUTAWAY_WHEEL names one that is already built."""
    given = os.environ.get("CUTAWAY_WHEEL")
    return Path(given).resolve() if given else build_wheel("3.12", tmp_path_factory.mktemp("wheel"))
