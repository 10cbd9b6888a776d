"""The Open Inference Protocol's calls, for code that was written for Triton or KServe."""

import asyncio
import json
from importlib.metadata import version as installed_version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Request, Response

from airpose import AirPoseError
from airpose.errors import InvalidRequestError
from airpose_service.http import open_inference as protocol
from airpose_service.http.access import Access
from airpose_service.http.predictor import Predictor
from airpose_service.http.routes.operations import probe
from airpose_service.http.uploads import read_body
from airpose_service.inference.runner import Runner


def open_inference_routes(predictor: Predictor, runner: Runner, access: Access) -> APIRouter:
    router, keyed = APIRouter(prefix="/v2", include_in_schema=False), [Depends(access.check_key)]

    @router.get("", dependencies=keyed)
    async def server_metadata() -> dict[str, Any]:
        return {"name": "airpose", "version": installed_version("airpose"), "extensions": ["binary_tensor_data"]}

    @router.get("/health/live")
    async def live() -> dict[str, Any]:
        return probe(runner.alive) | {"live": True}

    @router.get("/health/ready")
    async def ready() -> dict[str, Any]:
        return probe(runner.ready) | {"name": protocol.MODEL, "ready": True}

    async def model_metadata() -> dict[str, Any]:
        fields = {"name": protocol.MODEL, "versions": [protocol.VERSION], "platform": runner.info.backend}
        return fields | {"inputs": protocol.tensors("image"), "outputs": protocol.tensors("result")}

    async def infer(
        request: Request, json_length: Annotated[int | None, Header(alias=protocol.JSON_LENGTH, ge=1)] = None
    ) -> Response:
        if "content-encoding" in request.headers:
            raise InvalidRequestError("send the request without compression; images are compressed already")
        with predictor.admitted() as hold:
            asked, images = await asyncio.to_thread(protocol.read_request, await read_body(request, hold), json_length)
            outcomes = await predictor.outcomes(request, images, asked.options)
        results = [
            json.dumps({"error": outcome.problem()}) if isinstance(outcome, AirPoseError) else outcome.model_dump_json()
            for outcome in outcomes
        ]
        fields, binary = protocol.reply_to(asked, results)
        start = json.dumps(fields).encode()
        if not binary:
            return Response(start, media_type="application/json")
        return Response(start + binary, 200, {protocol.JSON_LENGTH: str(len(start))}, "application/octet-stream")

    known = Depends(_check_model)
    for model in ("/models/{name}", "/models/{name}/versions/{version}"):
        router.add_api_route(model, model_metadata, dependencies=[*keyed, known])
        router.add_api_route(f"{model}/ready", ready, dependencies=[known])
        router.add_api_route(f"{model}/infer", infer, methods=["POST"], dependencies=[*keyed, known])
    return router


async def _check_model(name: str, version: str = protocol.VERSION) -> None:
    if (name, version) != (protocol.MODEL, protocol.VERSION):
        raise AirPoseError.of(f"the only model is {protocol.MODEL}, in version {protocol.VERSION}", 404, "not_found")
