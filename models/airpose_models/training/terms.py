"""Keeps a run to the data sets that its preset lists, so that its weights carry only their terms."""

from collections.abc import Sequence
from pathlib import Path

from airpose.bundle import Bundle, folder_named
from airpose.errors import TrainingInputError
from airpose_models.preset import Preset
from airpose_models.weights import Role, read_preset


def permitted(preset: Preset, paths: Sequence[Path]) -> list[Path]:
    """Each path that is a listed set, or else the listed sets directly inside it."""
    if preset.only_sets is None:
        return list(paths)
    kept = []
    for path in paths:
        name = (path if path.is_dir() else path.parent).resolve().name
        own = (
            [path] if name in preset.only_sets else [path / each for each in preset.only_sets if (path / each).is_dir()]
        )
        if not own:
            raise TrainingInputError(f"{path} is none of the sets that {preset.name} may train on")
        kept += own
    return kept


def check_ancestry(preset: Preset, roles: Sequence[Role], start_from: Path | None, teacher: Path | None) -> None:
    """Weights hand their terms down to what starts from them or is taught by them."""
    if preset.only_sets is None:
        return
    ancestors = [read_preset(start_from, role).name for role in roles if start_from]
    ancestors += [Bundle.open(folder_named(teacher)).manifest.name] if teacher else []
    if other := next((name for name in ancestors if not name.startswith(preset.name)), None):
        raise TrainingInputError(f"{preset.name} may not learn from {other}, which was trained on other sets")
