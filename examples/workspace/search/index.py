"""Ranks documents with Okapi BM25."""

import math
from collections import Counter

from text.terms import terms

SATURATION = 1.2
LENGTH_WEIGHT = 0.75


class Index:
    def __init__(self, documents: dict[str, str]) -> None:
        self._counts = {name: Counter(terms(text)) for name, text in documents.items()}

    def search(self, query: str) -> list[str]:
        """Returns the names of the documents that match, the best first."""
        scores = {name: sum(self._score(term, name) for term in terms(query)) for name in self._counts}
        return sorted((name for name in scores if scores[name]), key=lambda name: (-scores[name], name))

    def _score(self, term: str, name: str) -> float:
        every, own = self._counts.values(), self._counts[name]
        if term not in own:
            return 0
        holders = sum(term in counts for counts in every)
        rarity = math.log(1 + (len(every) - holders + 0.5) / (holders + 0.5))
        relative_length = sum(own.values()) * len(every) / sum(sum(counts.values()) for counts in every)
        damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * relative_length)
        return rarity * own[term] * (SATURATION + 1) / (own[term] + damping)
