"""Cores, threads, and files that are written whole."""
