"""Where the folders that ship with minibuild lie: inside the package when installed, beside it in a checkout."""

import os

_PACKAGE = os.path.dirname(os.path.abspath(__file__))
_HOME = _PACKAGE if os.path.isdir(os.path.join(_PACKAGE, "sandbox")) else os.path.dirname(_PACKAGE)

RULES = os.path.join(_HOME, "rules")
SANDBOX = os.path.join(_HOME, "sandbox")
