"""Answers questions about the graph of targets, as it is before any select is resolved."""
