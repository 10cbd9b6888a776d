"""Every failure leaves as RFC 9457 problem details."""

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from airpose.errors import AirPoseError, InvalidRequestError, describe_invalid

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def _as_airpose_error(error: Exception) -> AirPoseError:
    if isinstance(error, AirPoseError):
        return error
    if isinstance(error, RequestValidationError | WebSocketRequestValidationError):
        return InvalidRequestError(describe_invalid(error.errors()))
    if isinstance(error, ClientDisconnect):
        return AirPoseError.of("the client hung up", 400, "client_disconnected")
    if isinstance(error, HTTPException):
        return AirPoseError.of(error.detail, error.status_code, HTTPStatus(error.status_code).name.lower())
    return AirPoseError("the service failed; its log has the cause")


async def _respond(request: Request, error: Exception) -> JSONResponse:
    known = _as_airpose_error(error)
    headers = _HEADERS.get(known.status) or getattr(error, "headers", None)
    # The Open Inference Protocol's clients look for `error`.
    extra = {"error": str(known)} if request.scope["path"].startswith("/v2") else {}
    return JSONResponse(known.problem() | extra, known.status, headers, MEDIA_TYPE)


def install_problem_handlers(app: FastAPI) -> None:
    for kind in (
        AirPoseError,
        RequestValidationError,
        WebSocketRequestValidationError,
        ClientDisconnect,
        HTTPException,
        Exception,
    ):
        app.add_exception_handler(kind, _respond)
