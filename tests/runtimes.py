"""A runtime for the tests that start programs without minibuild's command line."""

from minibuild.python.installed import installed_packages
from minibuild.python.runtime import Runtime, ensure_runtime
from minibuild.python.venvs import VenvRecipe, ensure_venv


def runtime_with_own_packages(interpreter, workspace, cache, records):
    """Its `path` is that of an environment with the interpreter's packages, for a program to link to."""
    runtime = ensure_runtime(interpreter, f"{cache}/runtimes", records)
    own = installed_packages(interpreter, workspace, records)
    recipe = VenvRecipe(interpreter, runtime.path, [], own, f"{runtime.path}/lent")
    ensure_venv(recipe, path := f"{cache}/venvs/{recipe.name()}")
    return Runtime(path, runtime.python, (path, *runtime.folders))
