"""What can be checked of the deployment files without a Docker engine or a cluster."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import httpx
import pytest
import yaml
from packaging.requirements import Requirement

from conftest import PHOTO, ROOT, free_port, is_listening, program, running, serving, wait_until

DEPLOY = ROOT / "deploy"


def run(name, *arguments, **variables):
    done = subprocess.run(
        [program(name), *arguments], capture_output=True, text=True, cwd=ROOT, env=os.environ | variables
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("publish", "address", "flag"),
    [("", "127.0.0.1", "--allow-anonymous"), ("0.0.0.0", "0.0.0.0", "--no-allow-anonymous")],
)
def test_compose_needs_a_key_as_soon_as_it_is_published(publish, address, flag):
    config = run("docker-compose", "--profile", "*", "config", "--format", "json", AIRPOSE_PUBLISH=publish)
    services = json.loads(config)["services"]
    assert services.keys() == {"airpose", "airpose-gpu", "prometheus", "grafana"}
    for service in (services["airpose"], services["airpose-gpu"]):
        assert (service["ports"][0]["host_ip"], service["command"][-1]) == (address, flag)
        assert f" AS {service['build']['target']}\n" in (ROOT / "Dockerfile").read_text()


def test_the_kubernetes_manifests_are_valid_with_and_without_the_gpu_patch(tmp_path):
    folder = shutil.copytree(DEPLOY / "kubernetes", tmp_path / "kubernetes")
    named = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: airpose}\n"
    patches = [{"patch": named + (folder / "gpu.patch").read_text()}]
    (folder / "kustomization.yaml").write_text(
        yaml.safe_dump({"resources": ["airpose.yml", "engines.yml"], "patches": patches})
    )
    (tmp_path / "gpu.yml").write_text(patched := run("kubectl", "kustomize", folder))
    assert run("kubernetes-validate", "--strict", folder / "airpose.yml", tmp_path / "gpu.yml").count("passed") == 7
    [spec] = [document["spec"] for document in yaml.safe_load_all(patched) if document["kind"] == "Deployment"]
    pod, probe = spec["template"]["spec"], spec["template"]["spec"]["containers"][0]["startupProbe"]
    assert spec["progressDeadlineSeconds"] > probe["periodSeconds"] * probe["failureThreshold"]
    assert {"name": "engines", "persistentVolumeClaim": {"claimName": "airpose-engines"}} in pod["volumes"]


@pytest.mark.parametrize(
    ("system", "machine"),
    [("linux", "x86_64"), ("linux", "aarch64"), ("darwin", "arm64"), ("win32", "AMD64"), ("win32", "ARM64")],
)
def test_each_platform_gets_one_build_of_onnx_runtime(system, machine):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = project["dependencies"] + (project["optional-dependencies"]["gpu"] if system == "linux" else [])
    host = {"sys_platform": system, "platform_machine": machine}
    names = {own.name for own in map(Requirement, listed) if not own.marker or own.marker.evaluate(host)}
    assert len(names & {"onnxruntime", "onnxruntime-gpu"}) == 1


def test_prometheus_scrapes_the_service_and_answers_every_query(tmp_path):
    run("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    alerts = yaml.safe_load(Path(shutil.copy(DEPLOY / "prometheus/alerts.yml", tmp_path)).read_text())
    panels = json.loads((DEPLOY / "grafana/dashboards/airpose.json").read_text())["panels"]
    charted = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
    (tmp_path / "cameras.toml").write_text(f'cameras.off.url = "rtsp://127.0.0.1:{free_port()}"')
    with serving("--cameras", tmp_path / "cameras.toml") as (_, http):
        http.post("/v1/predict", content=PHOTO)
        [job], port = config["scrape_configs"], free_port()
        del job["dns_sd_configs"]
        job |= {"static_configs": [{"targets": [f"127.0.0.1:{http.base_url.port}"]}], "scrape_interval": "500ms"}
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]

        def series(query):
            reply = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": query})
            return reply.status_code != 503 and reply.raise_for_status().json()["data"]["result"]

        with running(program("prometheus"), *flags, cwd=tmp_path):
            wait_until(lambda: is_listening(port) and series("rate(airpose_aircraft_total[1m])"))
            assert [query for query in charted if not series(query)] == []
            rules = {rule["alert"]: rule["expr"] for rule in alerts["groups"][0]["rules"]}
            assert [name for name, query in rules.items() if series(query)] == ["AirPoseCameraDown"]
            assert all(map(series, re.findall(r"airpose_\w+", " ".join(rules.values()))))
