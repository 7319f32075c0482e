"""The old home of the rules that take a python_version."""

py_binary = native.py_binary
py_test = native.py_test
