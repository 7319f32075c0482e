"""Starts processes in isolation, and supervises them until they end.

    minibuild ── server ─┬─ supervisor ── program ── whatever it starts
                         └─ supervisor ── ...

The server is a warm interpreter that does nothing but fork. Under namespaces it leaves that to a *founder*, a copy
of itself that has made what all sandboxes share. With `preloading` it first imports third-party modules.

Each supervisor has its own connection to minibuild, on which it reads one request and writes one reply. When that
connection closes, for whatever reason, the supervisor kills what it started: so nothing outlives minibuild, even
after `kill -9`.
"""
