"""Aircraft boxes, keypoints, size class and attitude from one image."""
