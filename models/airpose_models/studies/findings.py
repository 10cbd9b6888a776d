"""A study's table and plot: each variant's mean over the seeds, and their spread, beside the paper's figure."""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from airpose.system.files import replacing
from airpose_models.studies.catalogue import Study
from airpose_models.studies.trials import Figures, Setup, Trial

_LABELS = {"apck": "aPCK", "pckh": "PCKh", "attitude_deg": "attitude, °"}
_TEST_SETS = ("photos", "renders")

Findings = dict[str, list[Figures]]  # by variant, each finished seed's


def write_findings(name: str, study: Study, setup: Setup) -> None:
    """Writes `NAME.md`, `NAME.png` and `NAME.json` from the trials that have ended."""
    findings = {
        variant.name: [found for seed in range(setup.seeds) if (found := Trial(setup, variant, seed).figures())]
        for variant in study.variants
    }
    budget = f"{setup.preset.name}, {setup.steps} steps of {setup.preset.pose.schedule.batch}"
    method = f"{budget}. The mean ± the standard deviation between seeds, on true boxes."
    with replacing(setup.out / f"{name}.json") as partial:
        partial.write_text(json.dumps(findings, indent=1) + "\n")
    with replacing(setup.out / f"{name}.md") as partial:
        partial.write_text(f"# {study.title}\n\n{method}\n\n{table(study, findings)}\n", "utf-8")
    with replacing(setup.out / f"{name}.png") as partial:
        _plot(study, findings, f"{study.title} ({budget})", partial)


def _values(seeds: list[Figures], test_set: str, figure: str) -> list[float]:
    return [own[test_set][figure] for own in seeds if figure in own[test_set]]


def _cell(values: list[float]) -> str:
    if len(values) < 2:
        return "".join(f"{value:.1f}" for value in values)
    return f"{np.mean(values):.1f} ± {np.std(values, ddof=1):.1f}"


def table(study: Study, findings: Findings) -> str:
    """Markdown."""
    every = [own for seeds in findings.values() for own in seeds]
    columns = [(kind, figure) for kind in _TEST_SETS for figure in _LABELS if _values(every, kind, figure)]
    head = ["Variant", f"{study.paper}: {_LABELS[study.figure]}"]
    head += [*(f"{kind.title()}: {_LABELS[figure]}" for kind, figure in columns), "Seeds"]
    rows = [head, ["---"] * len(head)]
    for variant in study.variants:
        seeds = findings[variant.name]
        cells = (_cell(_values(seeds, *column)) for column in columns)
        rows.append([variant.name, "" if variant.paper is None else str(variant.paper), *cells, str(len(seeds))])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _plot(study: Study, findings: Findings, title: str, path: Path) -> None:
    """A panel for the paper and for each test set, with a dot for each seed."""
    panels = {f"{study.paper}'s own": [[] if one.paper is None else [one.paper] for one in study.variants]}
    for kind in _TEST_SETS:
        panels[f"Ours, on {kind}"] = [_values(seeds, kind, study.figure) for seeds in findings.values()]
    panels = {name: rows for name, rows in panels.items() if any(rows)} or panels
    figure = Figure((9, 1.4 + 0.3 * len(findings)), layout="constrained")
    figure.suptitle(title, fontsize=11)
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (name, rows) in zip(all_axes, panels.items(), strict=True):
        for row, values in enumerate(rows):
            axes.plot(values, [row] * len(values), "o", color="tab:blue", alpha=0.6)
            if len(values) > 1:
                axes.plot(np.mean(values), row, "|", color="black", markersize=14)
        axes.set(title=name, xlabel=_LABELS[study.figure], ylim=(len(rows) - 0.5, -0.5))
        axes.set_yticks(range(len(rows)), list(findings))
        axes.grid(axis="y", alpha=0.3)
    figure.savefig(path, dpi=90, format="png")
