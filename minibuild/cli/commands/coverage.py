"""`minibuild coverage` is `test` with settings that ask for coverage."""

from minibuild.cli.commands.test import main

__all__ = ["main"]
