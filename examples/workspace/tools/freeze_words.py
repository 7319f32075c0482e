"""Turns a list of words on standard input into a Python module."""

import sys

print(f"WORDS = frozenset({sorted(set(sys.stdin.read().split()))})")
