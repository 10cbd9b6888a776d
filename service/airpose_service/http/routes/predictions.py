"""Calls that take images and answer at once."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from airpose import AirPoseError, Result
from airpose_service.http.access import TICKET_SECONDS, Access
from airpose_service.http.predictor import Predictor
from airpose_service.http.schemas import (
    BatchReply,
    FailedImage,
    ModelReply,
    PredictQuery,
    Problem,
    Ticket,
    upload_schema,
)
from airpose_service.http.uploads import MAX_BATCH_IMAGES


class Jpeg(Response):
    media_type = "image/jpeg"


def prediction_routes(predictor: Predictor, description: ModelReply, access: Access) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.post("/predict", openapi_extra=upload_schema(many=False))
    async def predict(request: Request, query: Annotated[PredictQuery, Query()]) -> Result:
        """Find the aircraft in one image: the multipart field `image`, or the raw body."""
        [outcome] = await predictor.answer(request, query.options(), most_images=1)
        if isinstance(outcome, AirPoseError):
            raise outcome.detached()
        return outcome

    @router.post("/predict/batch", openapi_extra=upload_schema(many=True))
    async def predict_batch(request: Request, query: Annotated[PredictQuery, Query()]) -> BatchReply:
        """A result or an error for each `image` field, in order."""
        outcomes = await predictor.answer(request, query.options(), MAX_BATCH_IMAGES)
        return [FailedImage(error=Problem(**o.problem())) if isinstance(o, AirPoseError) else o for o in outcomes]

    @router.post("/picture", openapi_extra=upload_schema(many=False), response_class=Jpeg)
    async def picture(request: Request) -> Jpeg:
        """One image as the model sees it: upright, in 8 bits, and as a JPEG that any browser shows."""
        return Jpeg(await predictor.picture(request))

    @router.get("/model")
    async def model() -> ModelReply:
        """The model, its backend, the keypoints and the limits."""
        return description

    @router.post("/tickets")
    async def ticket() -> Ticket:
        """Stands in for the key once, as `?ticket=`, where a browser cannot send a header."""
        return Ticket(ticket=access.issue_ticket(), expires_in_s=TICKET_SECONDS)

    return router
