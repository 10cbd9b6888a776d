"""From trained PyTorch weights to a model bundle."""
