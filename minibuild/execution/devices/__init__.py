"""Accelerators: what a test needs, what the machine has, and who holds what. `kind.py` says what a kind provides."""
