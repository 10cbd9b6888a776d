"""The parameters of a generated airframe, and their random choice."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True)
class Design:
    """Lengths are shares of the fuselage's length, unless a comment says otherwise."""

    kind: str
    size: str
    radius: float
    tallness: float  # the fuselage's height over its width
    nose_length: float
    tail_length: float
    tail_rise: float  # in half heights of the fuselage
    tail_radius: float  # share of `radius` left at the tail cone
    span: float
    wing_position: float  # from the nose to the root's leading edge
    root_chord: float
    taper: float  # tip chord over root chord
    sweep_deg: float  # of the leading edge
    dihedral_deg: float
    wing_height: float  # -1 at the belly, 1 on top
    winglet: float  # height; none if not positive
    tail: Literal["low", "cruciform", "t", "none"]
    fins: Literal["single", "twin", "end-plates"]
    fin_height: float
    fin_chord: float
    fin_taper: float
    fin_overhang: float  # of the tip's trailing corner behind the tail cone
    fin_sweep_deg: float
    stabilizer_span: float
    engines: Literal[
        "none", "buried", "nose-propeller", "wing-propellers", "four-propellers", "wing-jets", "four-jets", "rear-jets"
    ]
    canopy: Literal["windscreen", "bubble"]
    gear: Literal["up", "tricycle", "tail-wheel"]
    extra: Literal["none", "struts", "stores", "tip-tanks", "canards"]


@cache
def kinds() -> dict[str, dict[str, Any]]:
    """The ranges of each kind's parameters, by the kind's name."""
    table = tomllib.loads((files(__package__) / "airframe_kinds.toml").read_text())
    every = table.pop("every")
    return {name: every | ranges for name, ranges in table.items()}


def random_design(rng: np.random.Generator, kind: str | None = None) -> Design:
    def draw(choice: Any) -> Any:
        if not isinstance(choice, list):
            return choice
        return str(rng.choice(choice)) if isinstance(choice[0], str) else rng.uniform(*choice)

    shares = np.array([ranges["share"] for ranges in kinds().values()])
    kind = kind or str(rng.choice(list(kinds()), p=shares / shares.sum()))
    return Design(kind, **{name: draw(choice) for name, choice in kinds()[kind].items() if name != "share"})
