"""Splits text into the terms that are worth searching for."""

import re

from text import stop_words


def terms(text: str) -> list[str]:
    words = re.findall(r"[^\W_]+", text.casefold())
    return [_singular(word) for word in words if word not in stop_words.WORDS]


def _singular(word: str) -> str:
    return word[:-1] if len(word) > 3 and word.endswith("s") and not word.endswith("ss") else word
