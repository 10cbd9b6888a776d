"""A synchronous client that returns the same typed result as `airpose.Estimator`."""

from typing import Any, Self

import cv2
import httpx
import numpy as np

from airpose import AirPoseError, Options, Result
from airpose.errors import InvalidRequestError
from airpose.images import ImageSource, load_image, read_encoded


class Client:
    """>>> result = Client("http://localhost:8000").predict("photo.jpg")"""

    def __init__(self, url: str = "http://localhost:8000", api_key: str | None = None, timeout_s: float = 60) -> None:
        headers = {b"Authorization": f"Bearer {api_key}".encode()} if api_key else {}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout_s)

    def predict(self, image: ImageSource, **options: Any) -> Result:
        """Takes what `Estimator.predict` takes. A refusal raises `AirPoseError`, with its `status` and `code`."""
        checked = Options.checked(**options)
        if checked.boxes == []:
            raise InvalidRequestError("the service needs at least one box; leave `boxes` out to detect aircraft")
        query = checked.model_dump(exclude={"boxes"}, exclude_none=True)
        query["box"] = [",".join(map(str, box)) for box in checked.boxes or ()]
        response = self._http.post("/v1/predict", params=query, content=_encoded(image))
        if response.headers.get("content-type") == "application/problem+json":
            problem = response.json()
            raise AirPoseError.of(problem["detail"], problem["status"], problem["code"])
        return Result.model_validate_json(response.raise_for_status().content)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _encoded(image: ImageSource) -> bytes:
    if isinstance(image, np.ndarray):  # without loss, so that the result is the estimator's
        return cv2.imencode(".png", cv2.cvtColor(load_image(image), cv2.COLOR_RGB2BGR))[1].tobytes()
    return read_encoded(image)
