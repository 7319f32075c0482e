"""Compares what Python targets import with what their deps supply. Start reading at `checker.py`."""
