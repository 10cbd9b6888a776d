"""From an accepted image to its result: limits, batches, and the local or remote model."""
