"""Label files, and the training samples made from them."""
