"""Labelled images of aircraft, drawn from meshes or from generated airframes."""
