"""For WORKSPACE files. Whatever Python they name, an extension is compiled for the interpreter that loads it."""

def python_configure(name, **_kwargs):
    minibuild.declare("python_configure", name = name)
