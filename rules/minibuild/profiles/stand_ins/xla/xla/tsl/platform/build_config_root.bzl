"""What JAX's test macro asks of XLA."""

def tf_cuda_tests_tags():
    return ["requires-gpu-nvidia", "gpu"]

def tf_exec_properties(kwargs):
    return {}
