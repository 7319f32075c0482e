"""Tells type checkers and editors what some targets can import."""
