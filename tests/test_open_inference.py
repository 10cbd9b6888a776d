"""The Open Inference Protocol, with Triton's own client."""

import base64
import json
import struct

import numpy as np
import pytest
import tritonclient.http as triton
from hypothesis import given
from hypothesis import strategies as st
from tritonclient.utils import InferenceServerException

from airpose import AirPoseError
from airpose_service.http.open_inference import read_request
from conftest import PHOTO, assert_problem, numbers, serving


@pytest.fixture
def client(http):
    with triton.InferenceServerClient(f"127.0.0.1:{http.base_url.port}") as own:
        yield own


def images(*encoded, binary=True):
    tensor = triton.InferInput("image", [len(encoded)], "BYTES")
    return [tensor.set_data_from_numpy(np.array(encoded, object), binary)]


def test_it_describes_itself(client):
    assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("airpose", "1")
    assert not client.is_model_ready("yolo")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.get_model_metadata("airpose")["inputs"] == [{"name": "image", "datatype": "BYTES", "shape": [-1]}]


@pytest.mark.parametrize("outputs", [None, *([triton.InferRequestedOutput("result", own)] for own in (True, False))])
def test_each_image_gets_its_result_or_its_error(client, estimator, outputs):
    reply = client.infer("airpose", images(PHOTO, b"no"), outputs=outputs, request_id="7", parameters={"hfov_deg": 40})
    good, bad = map(json.loads, reply.as_numpy("result"))
    assert numbers(good) == pytest.approx(numbers(estimator.predict(PHOTO, hfov_deg=40).model_dump()), abs=0.02)
    assert (bad["error"]["code"], reply.get_response()["id"]) == ("unsupported_image", "7")


def test_json_takes_base64(client):
    [result] = client.infer("airpose", images(base64.b64encode(PHOTO), binary=False)).as_numpy("result")
    assert len(json.loads(result)["aircraft"]) == 3


def test_errors_name_their_cause_where_the_client_looks_for_it(client):
    for cause, arguments in {
        "only model is airpose": {"model_name": "yolo"},
        "hfov": {"parameters": {"hfov": 40}},
        "without compression": {"request_compression_algorithm": "gzip"},
        "at most 256": {"inputs": images(*[b"x"] * 257)},
        "'image'": {"inputs": [triton.InferInput("input__0", [0], "BYTES")]},
    }.items():
        with pytest.raises(InferenceServerException, match=cause):
            client.infer(**{"model_name": "airpose", "inputs": images(PHOTO)} | arguments)


def test_it_needs_the_key_but_its_probes_do_not():
    with (
        serving(AIRPOSE_API_KEY="sesame") as (_, http),
        triton.InferenceServerClient(f"127.0.0.1:{http.base_url.port}") as client,
    ):
        assert client.is_server_ready() and client.is_model_ready("airpose")
        with pytest.raises(InferenceServerException, match="API key"):
            client.infer("airpose", images(PHOTO))
        assert len(
            client.infer("airpose", images(PHOTO), headers={"Authorization": "Bearer sesame"}).as_numpy("result")
        )


@given(st.lists(st.binary(max_size=9), min_size=1, max_size=4), st.integers(0, 60), st.binary(min_size=1, max_size=6))
def test_a_binary_tensor_is_read_whole_or_refused(elements, cut, extra):
    start = json.dumps({"inputs": [{"name": "image", "datatype": "BYTES", "shape": [len(elements)]}]}).encode()
    tensor = b"".join(struct.pack("<I", len(own)) + own for own in elements)
    assert read_request(start + tensor, len(start))[1] == elements
    for wrong in (tensor[: cut % len(tensor)], tensor + extra):
        with pytest.raises(AirPoseError):
            read_request(start + wrong, len(start))


@pytest.mark.parametrize("form", ["{}", '{{"image": "{}"}}', "data:image/jpeg;base64,{}", "image={}"])
def test_an_image_sent_as_text_to_the_plain_call_is_told_how_to_send_it(http, form):
    response = http.post("/v1/predict", content=form.format(base64.b64encode(PHOTO).decode()))
    assert_problem(response, 415, "unsupported_image", "--data-binary @photo.jpg")
