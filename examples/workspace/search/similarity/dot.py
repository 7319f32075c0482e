"""Dot products of term vectors, on any kind of device. They are 32-bit integers, so all devices agree exactly."""

from concurrent.futures import ThreadPoolExecutor

from search.similarity.on_cuda import cuda_devices
from search.similarity.on_tpu import tpu_devices


class Cpu:
    def dot_products(self, rows: list[list[int]], query: list[int]) -> list[int]:
        return [sum(a * b for a, b in zip(row, query, strict=True)) for row in rows]


def devices(kind: str) -> list:
    """Returns the visible devices of a kind. Having none is an error, and never a reason to use the CPU."""
    return {"cpu": lambda: [Cpu()], "cuda": cuda_devices, "tpu": tpu_devices}[kind]()


def dot_products(rows: list[list[int]], query: list[int], devices: list) -> list[int]:
    """Multiplies each row by the query. The devices work at once, each on an equal share of the rows."""
    if any(len(row) != len(query) for row in rows):
        raise ValueError(f"every row must be as long as the query, which has {len(query)} terms")
    if not rows or not query:
        return [0] * len(rows)  # CUDA cannot allocate an empty buffer.
    count = min(len(devices), len(rows))
    shares = [rows[len(rows) * n // count : len(rows) * (n + 1) // count] for n in range(count)]
    with ThreadPoolExecutor(count) as pool:
        results = pool.map(lambda device, share: device.dot_products(share, query), devices, shares)
        return [product for result in results for product in result]
