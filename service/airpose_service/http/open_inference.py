"""The messages of the Open Inference Protocol (KServe v2), with Triton's extension for binary tensors."""

import base64
import struct
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from airpose import Options
from airpose.errors import InvalidRequestError, describe_invalid
from airpose_service.http.uploads import MAX_BATCH_IMAGES, check_batch_size

MODEL, VERSION = "airpose", "1"
JSON_LENGTH = "Inference-Header-Content-Length"  # of the body's first part; binary tensors follow it
_LENGTH = struct.Struct("<I")  # stands before each element of a binary tensor of bytes


class _InputParameters(BaseModel):
    binary_data_size: NonNegativeInt | None = None


class _Input(BaseModel):
    name: Literal["image"]
    datatype: Literal["BYTES"]
    shape: list[NonNegativeInt] = Field(min_length=1, max_length=1)
    data: list[str] | None = Field(None, max_length=MAX_BATCH_IMAGES, description="Each image's file in base64.")
    parameters: _InputParameters = _InputParameters()


class _OutputParameters(BaseModel):
    binary_data: bool | None = None


class _Output(BaseModel):
    name: Literal["result"]
    parameters: _OutputParameters = _OutputParameters()


class InferRequest(BaseModel):
    id: str | None = None
    inputs: list[_Input] = Field(min_length=1, max_length=1)
    outputs: list[_Output] = Field([], max_length=1)
    parameters: dict[str, bool | int | float | str] = Field({}, description="The options of `/v1/predict`, but `box`.")

    @property
    def options(self) -> Options:
        own = ("binary_data_output", "priority", "timeout")  # Triton's
        return Options(**{name: value for name, value in self.parameters.items() if name not in own})

    @property
    def wants_binary(self) -> bool:
        stated = self.outputs[0].parameters.binary_data if self.outputs else None
        return bool(self.parameters.get("binary_data_output")) if stated is None else stated


def read_request(body: bytes, json_length: int | None) -> tuple[InferRequest, list[bytes]]:
    """The request, and its encoded images."""
    try:
        request = InferRequest.model_validate_json(body[:json_length])
    except ValidationError as error:
        raise InvalidRequestError(describe_invalid(error.errors())) from None
    [tensor] = request.inputs
    check_batch_size(count := tensor.shape[0])
    if tensor.data is not None:
        images = list(map(_from_base64, tensor.data))
    else:
        images = list(_elements(memoryview(body)[json_length or len(body) :], count))
    if len(images) != count:
        raise InvalidRequestError(f"the input's shape is [{count}], but it holds {len(images)} images")
    return request, images


def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise InvalidRequestError("in JSON, each image is its file in base64; or else send binary data") from None


def _elements(tensor: memoryview, most: int) -> Iterator[bytes]:
    for _ in range(most):
        if len(tensor) < _LENGTH.size or len(tensor) < (end := _LENGTH.size + _LENGTH.unpack_from(tensor)[0]):
            return
        yield bytes(tensor[_LENGTH.size : end])
        tensor = tensor[end:]
    if tensor:
        raise InvalidRequestError(f"the binary data goes on after the {most} images of the input's shape")


def reply_to(request: InferRequest, results: Sequence[str]) -> tuple[dict[str, Any], bytes]:
    """The reply's JSON part, and its binary part, which may be empty."""
    output: dict[str, Any] = {"name": "result", "datatype": "BYTES", "shape": [len(results)]}
    binary = b"".join(_LENGTH.pack(len(own)) + own for own in map(str.encode, results if request.wants_binary else ()))
    output |= {"parameters": {"binary_data_size": len(binary)}} if binary else {"data": results}
    fields = {"model_name": MODEL, "model_version": VERSION, "outputs": [output]}
    return fields | ({} if request.id is None else {"id": request.id}), binary


def tensors(name: str) -> list[dict[str, Any]]:
    """As a model's metadata lists its one input or output."""
    return [{"name": name, "datatype": "BYTES", "shape": [-1]}]
