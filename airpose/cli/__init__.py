"""The `airpose` command. Each command imports its package only when it is called."""

import sys

import typer

from airpose.cli import evaluate, export, predict, render, serve, train
from airpose.errors import AirPoseError

_TRAIN_EXTRA = {"moderngl", "onnx", "onnxscript", "safetensors", "timm", "torch", "torchvision", "trimesh"}

app = typer.Typer(
    help="Aircraft boxes, keypoints, size class and attitude from images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (serve.serve, predict.predict, render.render, train.train, evaluate.evaluate, export.export):
    app.command()(command)


def main() -> None:
    try:
        app()
    except (AirPoseError, OSError) as error:
        sys.exit(f"airpose: {error}")
    except ModuleNotFoundError as error:
        if error.name not in _TRAIN_EXTRA:
            raise
        sys.exit(f'airpose: this command needs {error.name}. In a clone of the project, run: pip install ".[train]"')
