"""The Prometheus metrics. No label takes a value that a client chose."""

from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from airpose.results import Notice

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.5, 1, 2.5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(namespace="airpose", registry=registry)

        def seconds(name: str, meaning: str, *labels: str) -> Histogram:
            return Histogram(name, meaning, labels, buckets=_SECONDS, registry=registry)

        self.model = Info("airpose_model", "The model and its backend", registry=registry)
        self.ready = Gauge("airpose_ready", "1 while the readiness probe passes", registry=registry)
        self.requests = Counter("airpose_requests", "HTTP requests", ["route", "status"], registry=registry)
        self.request_seconds = seconds("airpose_request_seconds", "Time from a request to its answer", "route")
        self.stage_seconds = seconds(
            "airpose_stage_seconds",
            "A frame's wait for its turn, decoding and wait for a batch; a batch's time",
            "stage",
        )
        self.batch_size = Histogram(
            "airpose_batch_size", "Frames in each batch", buckets=(1, 2, 4, 8, 16, 32, 64), registry=registry
        )
        self.queue_depth = Gauge("airpose_queue_depth", "Frames that await their result", registry=registry)
        self.aircraft = Counter("airpose_aircraft", "Aircraft found", registry=registry)
        self.dropped_frames = Counter("airpose_dropped_frames", "Frames given up", ["reason"], registry=registry)
        for reason in ("deadline", "disconnect", "superseded"):
            self.dropped_frames.labels(reason)
        self.streams = Gauge("airpose_streams", "Open streams, cameras among them", registry=registry)
        self.result_age = seconds("airpose_result_age_seconds", "Time from a live frame's arrival to its result")
        self.camera_up = Gauge("airpose_camera_up", "1 while a camera sends frames", ["camera"], registry=registry)
        self.notices = Counter("airpose_notices", "Notices", ["kind"], registry=registry)
        for kind in get_args(Notice.model_fields["kind"].annotation):
            self.notices.labels(kind)
        self.alerts = Counter("airpose_alerts", "Alerts that have fired", ["camera", "rule"], registry=registry)
        self.traffic_up = Gauge("airpose_traffic_up", "1 while new traffic documents come", registry=registry)
        self.traffic_aircraft = Gauge("airpose_traffic_aircraft", "Aircraft in the latest of them", registry=registry)
        self.dropped_events = Counter(
            "airpose_dropped_events", "Results that a slow listener missed", registry=registry
        )

    def observe(self, name: str, value: float) -> None:
        """See `airpose_service.inference.batcher.Observe`."""
        (self.batch_size if name == "batch" else self.stage_seconds.labels(name)).observe(value)
