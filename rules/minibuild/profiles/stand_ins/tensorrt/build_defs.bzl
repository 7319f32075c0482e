"""There is no TensorRT."""

def if_tensorrt(if_true, if_false = []):
    return if_false

if_tensorrt_exec = if_tensorrt
