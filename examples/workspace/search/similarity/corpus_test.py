import os
import unittest
from pathlib import Path

from search.similarity.dot import devices, dot_products
from text.terms import terms


def matches(query):
    """Counts the query's terms in each document, on the device that this test was given."""
    documents = {path.stem: terms(path.read_text()) for path in Path("corpus").glob("*.txt")}
    vocabulary = sorted(set().union(*documents.values()))
    *rows, vector = ([words.count(term) for term in vocabulary] for words in [*documents.values(), terms(query)])
    return dict(zip(documents, dot_products(rows, vector, devices(os.environ["TEST_DEVICE"])), strict=True))


class CorpusTest(unittest.TestCase):
    def test_a_repeated_term_counts_each_time(self):
        self.assertEqual(matches("the moon and the ocean"), {"bread": 0, "sky": 0, "tides": 4})

    def test_a_query_can_match_every_document(self):
        self.assertEqual(matches("rising light, rise"), {"bread": 1, "sky": 2, "tides": 1})


if __name__ == "__main__":
    unittest.main()
