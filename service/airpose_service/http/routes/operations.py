"""Probes, metrics and the dashboard's files. None needs the key."""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from airpose import AirPoseError
from airpose_service.http.schemas import PROBLEMS
from airpose_service.inference.runner import Runner
from airpose_service.telemetry.metrics import Metrics

DASHBOARD = Path(__file__).parents[2] / "dashboard"
_OWN_FILES_ONLY = "default-src 'self'; img-src 'self' data: blob:; media-src blob:; frame-ancestors 'self'"


def operation_routes(runner: Runner, metrics: Metrics) -> APIRouter:
    router = APIRouter()

    @router.get("/health/live", responses=PROBLEMS)
    async def live() -> dict[str, str]:
        """Fails when only a restart would help."""
        return probe(runner.alive)

    @router.get("/health/ready", responses=PROBLEMS)
    async def ready() -> dict[str, str]:
        """The port only opens once the model has passed its self-check."""
        return probe(runner.ready)

    @router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def scrape() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @router.get("/", include_in_schema=False)
    async def dashboard() -> FileResponse:
        return FileResponse(DASHBOARD / "index.html", headers={"Content-Security-Policy": _OWN_FILES_ONLY})

    @router.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title="AirPose",
            swagger_js_url="swagger/swagger-ui-bundle.js",
            swagger_css_url="swagger/swagger-ui.css",
            swagger_favicon_url="static/icon.svg",
        )

    return router


def probe(passes: bool) -> dict[str, str]:
    if not passes:
        raise AirPoseError.of("inference has stopped or is stuck", 503, "unhealthy")
    return {"status": "ok"}
