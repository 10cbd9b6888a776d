"""The web app and its server."""
