"""The TensorRT backend, and the builder of its engines."""
