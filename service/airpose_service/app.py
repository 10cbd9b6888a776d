"""The routes."""

import secrets
from importlib.metadata import version
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from airpose import AirPoseError, Estimator, Result
from airpose.errors import UnauthorizedError
from airpose_service.metrics import CountRequests, Metrics
from airpose_service.predictor import Predictor
from airpose_service.problems import install_problem_handlers
from airpose_service.schemas import PROBLEMS, BatchReply, FailedImage, ModelReply, PredictQuery, Problem, upload_schema
from airpose_service.settings import Settings
from airpose_service.uploads import MAX_BATCH_IMAGES


def create_app(estimator: Estimator, settings: Settings) -> FastAPI:
    metrics = Metrics(estimator.info)
    predictor = Predictor(estimator, settings, metrics)
    app = FastAPI(title="AirPose", version=version("airpose"), redoc_url=None)
    app.add_middleware(CountRequests, metrics=metrics)
    install_problem_handlers(app)
    app.include_router(_model_routes(estimator, predictor, settings.api_key))
    app.include_router(_operator_routes(predictor, metrics))
    return app


def _model_routes(estimator: Estimator, predictor: Predictor, api_key: str | None) -> APIRouter:
    async def check_key(
        given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    ) -> None:
        # Headers arrive decoded as Latin-1, so this gives back the bytes that were sent.
        if not (given and api_key and secrets.compare_digest(given.credentials.encode("latin-1"), api_key.encode())):
            raise UnauthorizedError("send the API key as 'Authorization: Bearer KEY'")

    router = APIRouter(prefix="/v1", dependencies=[Depends(check_key)] if api_key else [], responses=PROBLEMS)

    @router.post("/predict", openapi_extra=upload_schema(many=False))
    async def predict(request: Request, query: Annotated[PredictQuery, Query()]) -> Result:
        """Find the aircraft in one image: the multipart field `image`, or the raw body."""
        [outcome] = await predictor.answer(request, query.options(), most_images=1)
        if isinstance(outcome, AirPoseError):
            # A copy: raising `outcome` itself would tie it and this frame into a reference cycle.
            raise AirPoseError.of(str(outcome), outcome.status, outcome.code)
        return outcome

    @router.post("/predict/batch", openapi_extra=upload_schema(many=True))
    async def predict_batch(request: Request, query: Annotated[PredictQuery, Query()]) -> BatchReply:
        """A result or an error for each `image` field, in order."""
        outcomes = await predictor.answer(request, query.options(), MAX_BATCH_IMAGES)
        return [FailedImage(error=Problem(**o.problem())) if isinstance(o, AirPoseError) else o for o in outcomes]

    @router.get("/model")
    async def model() -> ModelReply:
        """The model, its backend, the keypoints and the limits."""
        return ModelReply(**estimator.info.model_dump())

    return router


def _operator_routes(predictor: Predictor, metrics: Metrics) -> APIRouter:
    router = APIRouter()

    # The port only opens once the model has passed its self-check, so a live service is also ready.
    @router.get("/health/live", operation_id="live", responses=PROBLEMS)
    @router.get("/health/ready", operation_id="ready", responses=PROBLEMS)
    async def health() -> dict[str, str]:
        if not predictor.batcher.healthy:
            raise AirPoseError.of("inference has stopped or is stuck", 503, "unhealthy")
        return {"status": "ok"}

    @router.get("/metrics", response_class=Response)
    async def scrape() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @router.get("/", include_in_schema=False)
    async def home() -> RedirectResponse:
        return RedirectResponse("docs")

    return router
