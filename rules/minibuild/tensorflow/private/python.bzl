"""The Python rules, with the further attributes that TensorFlow gives them."""

load(":attributes.bzl", "python_attrs", "test_attrs")

def py_library(name, **kwargs):
    native.py_library(name = name, **python_attrs(**kwargs))

def py_binary(name, **kwargs):
    native.py_binary(name = name, **python_attrs(**kwargs))

def py_test(name, test_rule = native.py_test, **kwargs):
    test_rule(name = name, **test_attrs(**kwargs))
