"""Pure functions on arrays: boxes, rotations, the camera and crops."""
