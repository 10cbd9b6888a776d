"""The papers' ablations, as runs of equal budget."""
