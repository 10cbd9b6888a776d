"""Scores results against labels."""
