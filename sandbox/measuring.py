"""Starts coverage.py in every interpreter of a test under `minibuild coverage`."""

from __future__ import annotations

import atexit
import os
import sys


def start(library: str) -> None:
    """`library` is the folder in the test's runfiles that holds minibuild's coverage.py."""
    # It is on the path for this import only, and ahead of any version that the test has.
    sys.path.insert(0, library)
    try:
        import coverage
    except Exception as error:
        sys.stderr.write(f"minibuild: coverage.py does not work with {sys.version.split()[0]}: {error!r}\n")
        sys.stderr.flush()
        os._exit(1)  # An exception in a .pth file would be passed over, and the test would pass unmeasured.
    finally:
        sys.path.remove(library)

    measurement = coverage.Coverage(
        data_file=f"{os.environ['COVERAGE_DIR']}/data",
        data_suffix=True,
        config_file=False,
        include=[f"{os.path.realpath(os.path.dirname(library))}/{os.environ['TEST_WORKSPACE']}/*"],
    )
    # multiprocessing ends its workers in both of these ways.
    measurement.set_option("run:patch", ["_exit"])
    measurement.set_option("run:sigterm", True)
    measurement.set_option("run:disable_warnings", ["no-data-collected", "no-ctracer", "already-imported"])
    measurement.start()
    atexit.register(measurement.save)
    atexit.register(measurement.stop)
