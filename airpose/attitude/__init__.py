"""From orientation bins and keypoints to an attitude and its uncertainty."""
