"""PyTorch to ONNX, and the parity check that every export must pass."""
