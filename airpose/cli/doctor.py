"""`airpose doctor`."""

import json
from dataclasses import asdict
from typing import Annotated

from typer import Exit, Option

from airpose.cli.parameters import Model


def doctor(model: Model = None, as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False) -> None:
    """Say what this host has, which backend would run, and what would be faster.

    It starts each backend, so on a GPU host the first call builds the TensorRT engines.
    """
    from airpose.backends.diagnosis import diagnose

    found = diagnose(model)
    if as_json:
        print(json.dumps(asdict(found)))
    else:
        backends = {name: "works" if problem is None else problem for name, problem in found.backends.items()}
        for rows in (found.host, found.packages, backends):
            print("".join(f"{name:<18}{value}\n" for name, value in rows.items()))
        print(f"The default backend is {found.default}." if found.default else "No backend works.", found.advice)
    raise Exit(int(found.default is None))
