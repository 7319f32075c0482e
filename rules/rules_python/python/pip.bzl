"""Hubs for WORKSPACE files."""

def pip_parse(name, **kwargs):
    minibuild.declare("pip_parse", name = name, **kwargs)

pip_install = pip_parse
pip_repository = pip_parse

def package_annotation(**kwargs):
    return json.encode(kwargs)
