"""The Python clients of the AirPose service."""

from airpose_client.async_client import AsyncClient
from airpose_client.client import Client

__all__ = ["AsyncClient", "Client"]
