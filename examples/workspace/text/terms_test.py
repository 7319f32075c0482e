import unittest

from text.terms import terms


class TermsTest(unittest.TestCase):
    def test_ignores_case_and_punctuation(self):
        self.assertEqual(terms("Blue, BLUE sky!"), ["blue", "blue", "sky"])

    def test_drops_stop_words(self):
        self.assertEqual(terms("why is the moon full"), ["moon", "full"])

    def test_makes_plurals_singular(self):
        self.assertEqual(terms("tides cross gas"), ["tide", "cross", "gas"])


if __name__ == "__main__":
    unittest.main()
