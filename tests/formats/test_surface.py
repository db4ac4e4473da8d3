"""What was public at a release stays as it was, and nothing becomes public by accident."""

import difflib

from tests.formats.surface import PINNED, surface


def test_the_public_surface_is_the_pinned_one():
    changes = list(difflib.unified_diff(PINNED.read_text().splitlines(), surface(), n=0, lineterm=""))
    advice = "A line may be added, but none may go. To pin an addition: ./dev python -m tests.formats.surface"
    assert not changes, "\n".join([*changes, advice])
