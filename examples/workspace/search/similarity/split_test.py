import os
import unittest

from search.similarity.dot import devices, dot_products


class SplitTest(unittest.TestCase):
    def setUp(self):
        self.devices = devices(os.environ["TEST_DEVICE"])

    def test_products_keep_the_order_of_their_rows(self):
        # A prime number of rows fills neither the devices nor their blocks of threads evenly.
        height, query = 1009, list(range(64))
        rows = [[n + term for term in query] for n in range(height)]
        squares = sum(term * term for term in query)
        self.assertEqual(dot_products(rows, query, self.devices), [n * sum(query) + squares for n in range(height)])

    def test_devices_may_outnumber_the_rows(self):
        self.assertEqual(dot_products([[2, -3]], [5, 7], self.devices * 2), [-11])


if __name__ == "__main__":
    unittest.main()
