"""Writes the report that `minibuild.execution.case_report` reads.

It is appended to as things happen, so it tells the truth however the process ends: a `begin` without its `end` is a
run that never finished. A record is a line of tab-separated UTF-8 fields:

    minibuild-test-report VERSION                       always first
    no entry point                                      the main file only defines things
    awaiting tests                                      it has tests: a `begin` or an `account` must follow
    auto                                                the harness started tests that the script did not
    begin FRAMEWORK                                     an outermost run began
    matched COUNT                                       cases that the filter kept, before sharding
    found NAME                                          it has this case, which was asked for by name
    listed NODE_ID                                      a case that would run, were it not only collected
    dealt DIGEST                                        the set of cases that the shards shared out
    start NAME NODE_ID                                  a case began
    case NAME STATUS SECONDS MESSAGE FILE LINE          a case ended. If it was skipped, MESSAGE says why
    explained NODE_ID FAILURES COUNT PLACE... LINE...   it failed: COUNT times FILE:LINE, and the rest of the message
    time is up                                          the supervisor has asked for the stacks
    took TAG SECONDS                                    its time, under the tag that a split can pin it by
    missing MODULE                                      a candidate for an import that failed
    searched MODULE PACKAGE FILE RIVAL                  it was sought in the package of FILE, which hides RIVAL, if any
    empty                                               the framework found no cases
    skipped REASON                                      there is a reason why no case runs
    account                                             the `left` records that follow replace any earlier ones
    left NAME                                           a test that is defined, and that nothing ran
    problem TEXT                                        a failure that belongs to no case
    raised TYPE                                         an exception or a failing exit left the main file
    end                                                 the run reached its end
    xml SIZE                                            the XML file, while it has this size, repeats this report
"""

from __future__ import annotations

import os

_HEADER = b"minibuild-test-report\t1\n"
_LONGEST_FIELD = 2000


class Journal:
    def __init__(self, path: str) -> None:
        self._path = path
        self._header = _HEADER
        self._pending = b""
        # Records are written while the test's mocks and fake file systems are in force.
        self._open, self._write, self._close = os.open, os.write, os.close
        self._flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT

    def add(self, *fields: object) -> None:
        line = "\t".join(str(field)[:_LONGEST_FIELD].replace("\t", " ").replace("\n", " ") for field in fields)
        self._pending += self._header + line.encode("utf-8", "backslashreplace") + b"\n"
        self._header = b""
        try:  # noqa: SIM105
            self.flush()
        except OSError:
            pass  # The case may have used up its descriptors on purpose. The next record tries again.

    def flush(self) -> None:
        if not self._pending:
            return
        # A descriptor kept open could be closed by the test, and its number given to one of the test's own files.
        descriptor = self._open(self._path, self._flags, 0o644)
        try:
            while self._pending:
                self._pending = self._pending[self._write(descriptor, self._pending) :]
        finally:
            self._close(descriptor)
