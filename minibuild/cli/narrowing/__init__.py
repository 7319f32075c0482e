"""The flags that leave out some of the selected tests. Start reading at `steps.py`."""
