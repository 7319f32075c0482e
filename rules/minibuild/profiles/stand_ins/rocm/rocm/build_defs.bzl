"""There is no ROCm."""

def is_rocm_configured():
    return False

def rocm_gpu_architectures():
    return []

def if_rocm(if_true, if_false = []):
    return if_false

if_rocm_is_configured = if_rocm
if_cuda_or_rocm = if_rocm
if_gpu_is_configured = if_rocm
