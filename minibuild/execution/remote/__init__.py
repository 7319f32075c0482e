"""Runs a command on a remote worker, and shares results. Start reading at `runner.py`."""
