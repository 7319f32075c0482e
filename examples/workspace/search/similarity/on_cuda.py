"""Dot products on an NVIDIA GPU. The driver compiles dot.ptx itself, so no toolkit or package is needed."""

import ctypes
from array import array
from contextlib import ExitStack
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path

KERNEL = Path(__file__).with_name("dot.ptx")
THREADS_PER_BLOCK = 128

# From cuda.h. The names without _v2 are older functions, whose device addresses have 32 bits.
SIGNATURES = {
    "cuCtxSetCurrent": [c_void_p],
    "cuCtxSynchronize": [],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetCount": [POINTER(c_int)],
    "cuDevicePrimaryCtxRelease_v2": [c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuInit": [c_uint],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), POINTER(c_void_p)],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemFree_v2": [c_uint64],
    "cuMemcpyDtoH_v2": [c_void_p, c_uint64, c_size_t],
    "cuMemcpyHtoD_v2": [c_uint64, c_void_p, c_size_t],
    "cuModuleGetFunction": [POINTER(c_void_p), c_void_p, c_char_p],
    "cuModuleLoadData": [POINTER(c_void_p), c_char_p],
    "cuModuleUnload": [c_void_p],
}


class Driver:
    def __init__(self) -> None:
        self._library = ctypes.CDLL("libcuda.so.1")
        for name, parameters in SIGNATURES.items():
            getattr(self._library, name).argtypes = parameters
        self.call("cuInit", 0)

    def call(self, name: str, *arguments) -> None:
        if status := getattr(self._library, name)(*arguments):
            text = c_char_p()
            self._library.cuGetErrorName(status, byref(text))
            raise RuntimeError(f"{name} failed: {text.value.decode() if text.value else status}")

    def get(self, name: str, result_type, *arguments):
        """Calls a function that returns its result through its first parameter."""
        result = result_type()
        self.call(name, byref(result), *arguments)
        return result


class Gpu:
    def __init__(self, driver: Driver, ordinal: int) -> None:
        self._driver = driver
        self._device = driver.get("cuDeviceGet", c_int, ordinal)

    def dot_products(self, rows: list[list[int]], query: list[int]) -> list[int]:
        with ExitStack() as cleanup:
            kernel = self._load_kernel(cleanup)
            matrix = self._upload([count for row in rows for count in row], cleanup)
            vector = self._upload(query, cleanup)
            output = self._upload([0] * len(rows), cleanup)
            self._launch(kernel, len(rows), [matrix, vector, output, c_uint(len(rows)), c_uint(len(query))])
            products = (c_int * len(rows))()
            self._driver.call("cuMemcpyDtoH_v2", products, output, ctypes.sizeof(products))
            return list(products)

    def _load_kernel(self, cleanup: ExitStack) -> c_void_p:
        driver = self._driver
        context = driver.get("cuDevicePrimaryCtxRetain", c_void_p, self._device)
        cleanup.callback(driver.call, "cuDevicePrimaryCtxRelease_v2", self._device)
        # Each thread has its own current context, so threads can drive different GPUs.
        driver.call("cuCtxSetCurrent", context)
        module = driver.get("cuModuleLoadData", c_void_p, KERNEL.read_bytes())
        cleanup.callback(driver.call, "cuModuleUnload", module)
        return driver.get("cuModuleGetFunction", c_void_p, module, b"dot_products")

    def _upload(self, values: list[int], cleanup: ExitStack) -> c_uint64:
        data = array("i", values).tobytes()
        address = self._driver.get("cuMemAlloc_v2", c_uint64, len(data))
        cleanup.callback(self._driver.call, "cuMemFree_v2", address)
        self._driver.call("cuMemcpyHtoD_v2", address, data, len(data))
        return address

    def _launch(self, kernel: c_void_p, threads: int, arguments: list) -> None:
        grid = ((threads + THREADS_PER_BLOCK - 1) // THREADS_PER_BLOCK, 1, 1)
        block = (THREADS_PER_BLOCK, 1, 1)
        addresses = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        self._driver.call("cuLaunchKernel", kernel, *grid, *block, 0, None, addresses, None)
        self._driver.call("cuCtxSynchronize")


def cuda_devices() -> list[Gpu]:
    driver = Driver()  # This fails if no GPU is visible.
    return [Gpu(driver, ordinal) for ordinal in range(driver.get("cuDeviceGetCount", c_int).value)]
