"""From frames to tracks: one id for each aircraft, and an attitude that is filtered over time."""

from airpose.tracking.tracker import Tracker

__all__ = ["Tracker"]
