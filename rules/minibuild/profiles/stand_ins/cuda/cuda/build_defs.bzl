"""CUDA is configured, so that GPU tests get their tags, but no code is compiled for it."""

def is_cuda_configured():
    return True

def cuda_gpu_architectures():
    return []

def if_cuda_is_configured(if_true, no_cuda = []):
    return if_true

def if_cuda(if_true, if_false = []):
    return if_false

if_cuda_exec = if_cuda
