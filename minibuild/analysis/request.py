"""What a command asks for: its patterns, and the flags that filter them."""

from __future__ import annotations

from typing import NamedTuple


class BuildRequest(NamedTuple):
    patterns: tuple[str, ...]
    folder: str
    """Where in the workspace the patterns were typed."""
    run_tests: bool = False
    tests_only: bool = False
    build_tag_filters: tuple[str, ...] = ()
    test_tag_filters: tuple[str, ...] = ()
    test_size_filters: tuple[str, ...] = ()
    test_timeout_filters: tuple[str, ...] = ()
    wrapper: str | None = None
    coverage: bool = False
