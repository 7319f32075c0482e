import unittest

from spelling.distance import edits


class DistanceTest(unittest.TestCase):
    def test_each_kind_of_edit_counts_once(self):
        self.assertEqual([edits("tide", word) for word in ("tide", "tides", "tie", "time")], [0, 1, 1, 1])

    def test_edits_add_up(self):
        self.assertEqual(edits("kitten", "sitting"), 3)
        self.assertEqual(edits("", "sky"), 3)

    def test_a_letter_is_not_a_byte(self):
        self.assertEqual(edits("crème", "creme"), 1)


if __name__ == "__main__":
    unittest.main()
