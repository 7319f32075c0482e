"""Rules, aspects and macros that are written in Starlark. `api.py` lists the names that .bzl files see."""
