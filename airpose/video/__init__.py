"""Video files and live streams, through PyAV."""

from airpose.video.tracked import track_video

__all__ = ["track_video"]
