"""A configuration with pytest's built-in plugins registered, for the first session of each fork.

It is a module so that making it has a journal, which a fork goes through before it uses the configuration.
"""

from _pytest.config import get_config

CONFIG = get_config()
