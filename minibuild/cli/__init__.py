"""The command line: one table of flags, one module a command, one error handler."""
