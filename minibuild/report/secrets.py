"""Keeps the values that a command was trusted with out of its reports, even where a test prints them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

_MASK = "***"
_SHORTEST_VALUE = 6
"""Masking every `1` or `cpu` would ruin a log, and give the value away besides."""
_SHORTEST_SECRET = 4
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|AUTHORIZATION|(?:^|[_-]|API)KEY$", re.I)
_LONG_TOKEN = re.compile(r"\w[\w.+/=-]{23,}")
_TELLING_CHARACTERS = 12
"""Messages cut long values short, so a long token is known by its beginning too."""
_LOGIN_IN_URL = r"(?<=://)[^\s/@]{1,2000}(?=@)"
_SIGNATURE_IN_URL = re.compile(r"([?&][\w-]{0,30}(?:token|signature|sig|key|secret|password)=)[^\s&\"'<>]+", re.I)


class Secrets:
    def __init__(self, given: Iterable[tuple[str, str]], environ: Mapping[str, str]) -> None:
        """`given` holds the names and values of the command line. Of `environ`, only what sounds secret counts."""
        values, beginnings = set(), set()
        for name, value in (*given, *(item for item in environ.items() if _SECRET_NAME.search(item[0]))):
            shortest = _SHORTEST_SECRET if _SECRET_NAME.search(name) else _SHORTEST_VALUE
            token = re.sub(r"(?i)^(bearer|basic|token) ", "", value)
            forms = (value, token, repr(value)[1:-1], *map(str.strip, value.splitlines()))
            values |= {form for form in forms if len(form) >= shortest and form.lower() not in ("true", "false")}
            if _SECRET_NAME.search(name) and _LONG_TOKEN.fullmatch(token):
                beginnings.add(re.escape(token[:_TELLING_CHARACTERS]) + r"[\w.+/=-]*")
        whole = map(re.escape, sorted(values, key=len, reverse=True))
        self._pattern = re.compile("|".join([*whole, *beginnings, _LOGIN_IN_URL]))

    def mask(self, text: str) -> str:
        text = self._pattern.sub(_MASK, text)
        return _SIGNATURE_IN_URL.sub(rf"\1{_MASK}", text) if "=" in text else text
