"""Runs a command on this machine. Start reading at `runner.py`."""
