"""Streams, pulled cameras, and their listeners."""
