"""The detector and the pose network, in PyTorch."""
