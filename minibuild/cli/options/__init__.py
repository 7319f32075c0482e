"""From the command line, .bazelrc and minibuild.toml to a command's options. Start reading at `parser.py`."""
