"""Which flags --per_file_copt gives to one source."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from minibuild.actions.artifacts import File
from minibuild.errors import BuildError
from minibuild.loading.labels import Label

_COMMA = re.compile(r"(?<!\\),")


def per_file_copts(entries: Sequence[str], target: Label, source: File) -> Iterator[str]:
    """An entry is `REGEX,-REGEX@FLAG,FLAG`. It applies if it takes the target's label, the source's, or its path."""
    for entry in entries:
        filters, _, flags = entry.partition("@")
        patterns = list(filter(None, _COMMA.split(filters)))
        excluded = [each[1:] for each in patterns if each[0] == "-"]
        included = [each.removeprefix("+") for each in patterns if each[0] != "-"] or [""]
        try:
            applies = any(
                any(re.search(each, name) for each in included) and not any(re.search(each, name) for each in excluded)
                for name in (str(source.owner if source.is_source else target), source.path)
            )
        except re.error as error:
            raise BuildError(f"--per_file_copt={entry} has a bad regular expression: {error}") from None
        if applies:
            yield from (flag.replace("\\,", ",") for flag in _COMMA.split(flags) if flag.strip())
