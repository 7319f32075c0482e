"""Drafts BUILD files for a project that has none. Start reading at `drafter.py`."""
