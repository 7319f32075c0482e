"""--watch. Start reading at `rounds.py`."""
