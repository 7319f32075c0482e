"""The entry of the server, and of every program that is forked from it."""

import _json  # noqa: F401  (every program reads its description with it)
import atexit  # noqa: F401  (preloading must watch the same module that programs get)
import io
import sys
import unittest

from .. import harness, start

harness.preload()
# The first run in a process imports `shutil` and `locale`, and compiles regular expressions.
unittest.main(type(sys)("empty"), argv=[""], testRunner=unittest.TextTestRunner(io.StringIO()), exit=False)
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
