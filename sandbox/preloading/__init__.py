"""Imports large packages once, in a fork server, without letting a test tell.

1. `server` imports them in a sandbox, while `recorder` keeps a journal for each module: what it imported, read and
   changed. Then the changes are undone and the modules are hidden.
2. When a test imports a hidden module, `replayer` goes through its journal. It checks each read against the test's own
   state, and makes each change.
3. A test whose import would have gone differently *declines*: it dies, and minibuild runs it in a plain fork. So does
   one that never imports a preloaded module, since no journal has all that native code does.

The other end is `minibuild.execution.local.preloads`.
"""
