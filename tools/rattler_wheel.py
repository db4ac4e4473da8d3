"""Fetches py-rattler from PyPI, on a Python that may have neither pip nor venv."""

import hashlib
import importlib.util
import io
import os
import re
import shutil
import sys
import urllib.parse
import urllib.request
import zipfile
from pathlib import Path

from tools.shell import CACHE, DevError, capture, locked

_VERSION = "0.28.0"
_WHEEL_LINK = re.compile(
    rf'href="([^"#]*py_rattler-{re.escape(_VERSION)}-cp3\d+-abi3-manylinux[^"#]*x86_64\.whl)#sha256=([0-9a-f]+)"'
)


def ensure_rattler() -> Path:
    """Returns the folder to put on PYTHONPATH."""
    folder = CACHE / f"py-rattler-{_VERSION}"
    with locked(CACHE / "py-rattler.lock"):
        if not folder.exists():
            partial = CACHE / "py-rattler.partial"
            shutil.rmtree(partial, ignore_errors=True)
            if importlib.util.find_spec("pip"):  # pip knows the user's mirrors and certificates.
                options = ["--quiet", "--no-deps", "--only-binary=:all:", "--target", str(partial)]
                capture([sys.executable, "-m", "pip", "install", *options, f"py-rattler=={_VERSION}"])
            else:
                zipfile.ZipFile(io.BytesIO(_download_wheel())).extractall(partial)
            partial.rename(folder)
    return folder


def _download_wheel() -> bytes:
    index = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/") + "/py-rattler/"
    link = _WHEEL_LINK.search(_download(index).decode())
    if not link:
        raise DevError(f"{index} lists no wheel of py-rattler {_VERSION}; install pip or micromamba and try again")
    wheel = _download(urllib.parse.urljoin(index, link[1]))
    if hashlib.sha256(wheel).hexdigest() != link[2]:
        raise DevError("the download of py-rattler is damaged; try again")
    return wheel


def _download(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=120) as response:
            return bytes(response.read())
    except OSError as error:
        raise DevError(f"cannot download {url}: {error}; check the network, or install micromamba") from error
