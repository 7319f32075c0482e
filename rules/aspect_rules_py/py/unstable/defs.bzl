"""The first major version's rules with a prebuilt virtual environment, which every program has here."""

load("//py:defs.bzl", "py_binary", "py_test", _py_venv = "py_venv")

py_venv = _py_venv

def py_venv_binary(mode = None, **kwargs):
    py_binary(**kwargs)

def py_venv_test(mode = None, **kwargs):
    py_test(**kwargs)
