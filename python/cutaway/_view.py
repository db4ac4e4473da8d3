"""The viewer's read-only page, for notebooks."""

import os
from pathlib import Path

from cutaway._commands import call
from cutaway._network import FileSource


class Page:
    """One self-contained HTML page. As the value of a notebook's cell, it shows there."""

    def __init__(self, html: str, height: int) -> None:
        self.html = html
        self._height = height

    def save(self, path: str | os.PathLike[str]) -> None:
        """The file is replaced whole or not at all."""
        import tempfile

        with tempfile.TemporaryDirectory(prefix=".cutaway-", dir=Path(path).parent) as folder:
            draft = Path(folder, "page")
            draft.write_text(self.html, encoding="utf-8")
            draft.replace(path)

    def __repr__(self) -> str:
        return "<cutaway.Page: show it in a notebook, or save() it and open that in a browser>"

    def _repr_html_(self) -> str:
        import html

        style = f"width: 100%; height: {self._height}px; border: 1px solid #8884; border-radius: 8px"
        sandbox = "allow-scripts allow-downloads"  # It can reach neither the notebook nor its kernel.
        return f'<iframe sandbox="{sandbox}" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def view(*files: FileSource, height: int = 640) -> Page:
    """Models, engines and reports as `cutaway view --export` shows them. To edit or profile, use that command."""
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "page.html"
        call("view", *files, export=page)
        return Page(page.read_text(encoding="utf-8"), height)
