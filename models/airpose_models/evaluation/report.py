"""One self-contained HTML page: the figures, the error by view, size and keypoint, calibration and the worst cases."""

import base64
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from html import escape

import cv2
import numpy as np

from airpose.geometry import boxes, crops, rotations
from airpose.imaging.images import load_image
from airpose.imaging.marks import draw_aircraft
from airpose.keypoints import KEYPOINTS
from airpose.results import Aircraft
from airpose_models.data.labels import AircraftLabel, LabelledImage, PointState
from airpose_models.evaluation.scoring import Figure, Match, match

_WORST_CASES = 24
_TILE = (480, 300)
_VIEWS = (("from behind", "from ahead"), ("from the side",) * 2, ("from above", "from below"))
_STYLE = """
body { font: 15px system-ui, sans-serif; margin: 2rem auto; max-width: 64rem; padding: 0 1rem; color: #1a2230 }
table { border-collapse: collapse } td, th { padding: .25rem .9rem; border-bottom: 1px solid #dde; text-align: right }
td:first-child, th:first-child { text-align: left; padding-left: 0 }
figure { display: inline-block; margin: 0 1rem 1rem 0 } img, svg { max-width: 100% }
"""


def report_page(
    title: str, figures: dict[str, Figure], images: Sequence[LabelledImage], results: Sequence[Sequence[Aircraft]]
) -> str:
    cases = [(image, pair) for image, found in zip(images, results, strict=True) for pair in match(image, found)]
    cases = [(image, pair) for image, pair in cases if not pair.label.difficult]
    pairs = [pair for _, pair in cases]
    rows = [(name, f"{f.value:.3g}", f"{f.low:.3g} to {f.high:.3g}", f.samples) for name, f in figures.items()]
    worst = sorted(cases, key=lambda case: -_badness(case[1]))[:_WORST_CASES]
    sections = {
        "Figures": _table(("figure", "value", "95% interval", "count"), rows),
        "By view": _grouped(pairs, _view),
        "By size class": _grouped(pairs, lambda label: label.size),
        "By size in the image": _grouped(pairs, _pixel_band),
        "By keypoint": _by_keypoint(pairs),
        "Calibration": _calibration_plot(pairs),
        "Worst cases": "<p>Results in colour; labels in magenta.</p>" + "".join(_drawn(*case) for case in worst),
    }
    body = "".join(f"<h2>{heading}</h2>{content}" for heading, content in sections.items())
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>'
    return f'<!doctype html><html lang="en">{head}<h1>{escape(title)}</h1>{body}</html>'


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row("td", cells) for cells in rows)
    return f"<table>{row('th', headings)}{body}</table>" if body else "<p>The labels do not say.</p>"


def _view(label: AircraftLabel) -> str | None:
    if label.any_attitude is None:
        return None
    sight_in_body = rotations.to_matrix(label.any_attitude)[0]
    axis = int(np.abs(sight_in_body).argmax())
    return _VIEWS[axis][int(sight_in_body[axis] < 0)]


def _pixel_band(label: AircraftLabel) -> str:
    lower = 2 ** int(np.log2(np.maximum(boxes.long_side(label.box), 1)))
    return f"{lower:5} to {2 * lower} px"


def _visible_errors(pair: Match) -> np.ndarray:
    return np.minimum(pair.point_errors()[pair.label.states == PointState.VISIBLE], 10)


def _mean(values: Sequence[float] | np.ndarray, digits: int = 1) -> str:
    return f"{np.mean(values):.{digits}f}" if len(values) else ""


def _grouped(pairs: Sequence[Match], group_of: Callable[[AircraftLabel], str | None]) -> str:
    groups = defaultdict(list)
    for pair in pairs:
        if name := group_of(pair.label):
            groups[name].append(pair)
    rows = []
    for name, members in sorted(groups.items()):
        angles = [pair.attitude_error(pair.label.attitude) for pair in members if pair.label.attitude is not None]
        right = 100 * (np.concatenate([_visible_errors(pair) for pair in members]) < 0.5)
        rows.append(
            (name, len(members), _mean([100 * bool(pair.found) for pair in members]), _mean(right), _mean(angles))
        )
    return _table(("group", "aircraft", "found", "PCKh", "mean attitude error, degrees"), rows)


def _by_keypoint(pairs: Sequence[Match]) -> str:
    errors = [(pair.point_errors(), pair.label.states == PointState.VISIBLE) for pair in pairs]
    rows = []
    for index, name in enumerate(KEYPOINTS):
        own = np.minimum([values[index] for values, visible in errors if visible[index]], 10)
        if len(own):
            rows.append((name, len(own), _mean(100 * (own < 0.5)), _mean(own, 2)))
    return _table(("keypoint", "visible", "PCKh", "NME"), rows)


def _calibration_plot(pairs: Sequence[Match]) -> str:
    """Error against stated uncertainty, both from 1 to 180 degrees on a log scale."""

    def along(degrees: float) -> float:
        return 320 * float(np.log(max(degrees, 1)) / np.log(180))

    marks = [
        f'<circle cx="{along(pair.found.attitude.uncertainty_deg):.1f}" r="2.5" fill="#1a66d0" opacity=".5"'
        f' cy="{320 - along(pair.attitude_error(pair.label.attitude)):.1f}"/>'
        for pair in pairs
        if pair.found and pair.label.attitude is not None
    ]
    marks += [
        f'<text x="{along(tick):.0f}" y="338">{tick}°</text><text x="-22" y="{324 - along(tick):.0f}">{tick}°</text>'
        for tick in (1, 3, 10, 30, 90)
    ]
    frame = '<path d="M0 0V320H320M0 320L320 0" fill="none" stroke="#889"/><text x="160" y="358">uncertainty</text>'
    axes = '<text transform="translate(-44 160) rotate(-90)">error</text>'
    svg = '<svg viewBox="-60 -8 400 375" width="420" text-anchor="middle" font-size="12" role="img">'
    return f"<p>Nine points in ten belong under the diagonal.</p>{svg}{frame}{axes}{''.join(marks)}</svg>"


def _badness(pair: Match) -> float:
    errors, truth = _visible_errors(pair), pair.label.attitude
    angle = 0 if truth is None else pair.attitude_error(truth) / 30
    return (1 - pair.iou) + angle + (errors.mean() if len(errors) else 0)


def _drawn(image: LabelledImage, pair: Match) -> str:
    box = pair.label.box
    transform = crops.scaling((_TILE / (1.3 * (box[2:] - box[:2]))).min(), boxes.centre(box), np.divide(_TILE, 2))
    tile = crops.warp(load_image(image.path), transform, _TILE)
    caption = "missed"
    if found := pair.found:
        points = {name: (crops.apply(transform, (p.x, p.y)), p.visible) for name, p in found.keypoints.items() if p}
        corners = crops.apply_to_box(transform, found.box.xyxy)
        draw_aircraft(tile, corners, points, found.attitude.quaternion.wxyz)
        caption = f"IoU {100 * pair.iou:.0f}"
        if pair.label.attitude is not None:
            caption += (
                f", {pair.attitude_error(pair.label.attitude):.0f}° off, stated ±{found.attitude.uncertainty_deg:.0f}°"
            )
    top_left, bottom_right = crops.apply(transform, box.reshape(2, 2)).astype(int).tolist()
    cv2.rectangle(tile, top_left, bottom_right, (255, 0, 255))
    for place in (
        crops.apply(transform, pair.label.points[pair.label.states == PointState.VISIBLE]).astype(int).tolist()
    ):
        cv2.drawMarker(tile, place, (255, 0, 255), cv2.MARKER_TILTED_CROSS, 7)
    encoded = base64.b64encode(cv2.imencode(".jpg", tile[..., ::-1])[1].tobytes()).decode()
    text = escape(f"{image.path.name}: {caption}")
    return f'<figure><img src="data:image/jpeg;base64,{encoded}" alt="{text}"><figcaption>{text}</figcaption></figure>'
