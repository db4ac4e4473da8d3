"""A model's files, carried to another machine in memory."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from cutaway._network import Network, as_path

Files = dict[str, bytes]  # The model comes first, and then its external data.


def files_of(network: Network) -> Files:
    with as_path(network) as source:
        path = Path(source)
        names = [path.name, *Network(path)._core.external_files()]
        return {name: (path.parent / name).read_bytes() for name in names}


@contextlib.contextmanager
def unpacked(files: Files) -> Iterator[Path]:
    """The model's path, in a temporary folder."""
    with tempfile.TemporaryDirectory(prefix="cutaway-") as scratch:
        folder = Path(scratch).resolve()
        for name, content in files.items():
            path = (folder / name).resolve()
            if path.is_relative_to(folder):  # Loading the model reports a location that leads outside.
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        yield folder / next(iter(files))
