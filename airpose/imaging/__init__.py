"""From bytes to an upright frame and its lens, and drawing on it."""
