"""What a program needs of Python itself: folders that are linked into its tree, and never copied."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Runtime:
    """The virtual environment that a Python program starts from. It is linked into a tree, never copied."""

    own_packages: bool
    """Whether the packages that are installed in the interpreter are part of it."""


Installation = Runtime
