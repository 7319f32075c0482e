"""The environment that minibuild makes for a project that has none. Start at `environment.py`."""
