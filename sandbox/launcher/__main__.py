"""The entry of the server, and of every program that is forked from it."""

import _json  # noqa: F401  (every program reads its description with it)
import argparse
import atexit  # noqa: F401  (preloading must watch the same module that programs get)
import sys

from .. import harness, start

harness.preload()
# `unittest.main` parses its arguments, and the first parse in a process imports `shutil` and `locale`.
argparse.ArgumentParser().parse_args([])
preloaded = set(sys.modules) - {__package__}

from .fast_exit import spare_loaded_modules  # noqa: E402
from .server import serve  # noqa: E402

preload = None
if "preload" in sys.argv:
    from ..preloading import server as preloading_server

    preload = preloading_server.preload

spare_loaded_modules()
# A test that imports one of the launcher's modules must get what a fresh interpreter would find under that name.
for name in set(sys.modules) - preloaded:
    del sys.modules[name]

# Only a forked program gets past this call. It runs from here, the bottom of the stack, and so ends as a script does.
venv, args = serve(int(sys.argv[1]), preload)
start.enter(venv, args)
