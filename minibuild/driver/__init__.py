"""Runs the stages of a command in order. Start reading at `pipeline.py`."""
