"""From tracks to the world: who each aircraft is, where it is, and what happened to it."""
