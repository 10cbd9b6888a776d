"""The `airpose` command. Each command imports its package only when it is called."""

import sys

import typer

from airpose.backends import install_hint
from airpose.cli import add_mesh, bench, doctor, evaluate, export, predict, render, serve, study, track, train
from airpose.errors import AirPoseError

_EXTRAS = dict.fromkeys(["moderngl", "onnxscript", "safetensors", "timm", "torch", "torchvision", "trimesh"], "train")
_EXTRAS |= {"matplotlib": "train", "onnx": "train", "yaml": "train", "tensorrt": "tensorrt", "ray": "cluster"}

app = typer.Typer(
    help="Aircraft boxes, keypoints, size class and attitude from images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    serve.serve,
    predict.predict,
    track.track,
    render.render,
    add_mesh.add_mesh,
    train.train,
    study.study,
    evaluate.evaluate,
    export.export,
):
    app.command()(command)
app.command()(bench.bench)
app.command()(doctor.doctor)


def main() -> None:
    try:
        app()
    except (AirPoseError, OSError) as error:
        sys.exit(f"airpose: {error}")
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        sys.exit(f"airpose: this command needs {error.name}. {install_hint(_EXTRAS[error.name])}")
