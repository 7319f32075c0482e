"""Dot products on a TPU, through JAX."""


class Tpu:
    def __init__(self, jax, chip) -> None:
        self._jax = jax
        self._chip = chip

    def dot_products(self, rows: list[list[int]], query: list[int]) -> list[int]:
        numpy = self._jax.numpy
        with self._jax.default_device(self._chip):
            return (numpy.array(rows, "int32") * numpy.array(query, "int32")).sum(axis=1).tolist()


def tpu_devices() -> list[Tpu]:
    try:
        import jax  # minibuild: ignore
    except ImportError as error:
        raise RuntimeError("a TPU needs JAX: pip install 'jax[tpu]'") from error
    # Unless the backend is named, JAX falls back to the CPU.
    return [Tpu(jax, chip) for chip in jax.local_devices(backend="tpu")]
