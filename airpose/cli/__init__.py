"""The `airpose` command. Each command imports its package only when it is called."""

import pkgutil
import sys
from importlib import metadata
from typing import Annotated, Any

import typer

from airpose.backends import install_hint
from airpose.errors import AirPoseError

_COMMANDS = (
    "serve",
    "predict",
    "track",
    "calibrate",
    "frames",
    "render",
    "add-mesh",
    "train",
    "study",
    "evaluate",
    "export",
    "bench",
    "doctor",
)
_EXTRAS = dict.fromkeys(["moderngl", "onnxscript", "safetensors", "timm", "torch", "torchvision", "trimesh"], "train")
_EXTRAS |= {"matplotlib": "train", "onnx": "train", "transformers": "train", "tensorrt": "tensorrt", "ray": "cluster"}
_PARSES_ITS_OWN: dict[str, Any] = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"airpose {metadata.version('airpose')}")
        raise typer.Exit


def _before_the_command(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None: ...


def _app(arguments: list[str]) -> typer.Typer:
    """With only the command that is called, so that the others are not imported."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Aircraft boxes, keypoints, size class and attitude from images.")(_before_the_command)
    for command in [name for name in arguments[:1] if name in _COMMANDS] or _COMMANDS:
        name = command.replace("-", "_")
        app.command(context_settings=_PARSES_ITS_OWN if name == "serve" else None)(
            pkgutil.resolve_name(f"airpose.cli.{name}:{name}")
        )
    return app


def main() -> None:
    try:
        _app(sys.argv[1:])()
    except (AirPoseError, OSError) as error:
        sys.exit(f"airpose: {error}")
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        sys.exit(f"airpose: this command needs {error.name}. {install_hint(_EXTRAS[error.name])}")
