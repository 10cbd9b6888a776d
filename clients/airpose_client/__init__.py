"""The Python client of the AirPose service."""

from airpose_client.client import Client

__all__ = ["Client"]
