"""Builds an airframe from a design, with exact landmarks. The fuselage runs from x = 0.5 to x = -0.5."""

import math

import numpy as np

from airpose.keypoints import PAIRED
from airpose_models.rendering import solids
from airpose_models.rendering.airframe_designs import Design
from airpose_models.rendering.meshes import Mesh, Part, landmark_array
from airpose_models.rendering.solids import DARK, METAL

FORWARD, RIGHT, DOWN = np.eye(3)


def build_airframe(design: Design) -> Mesh:
    return _Assembly(design).mesh()


def _slope(degrees: float) -> float:
    return math.tan(math.radians(degrees))


class _Assembly:
    """Collects the parts and landmarks of the centre line and the right side; the left is their mirror image."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.half_height = design.radius * design.tallness
        self.centre: list[Part] = []
        self.right: list[Part] = []
        self.points: dict[str, np.ndarray] = {}

    def mesh(self) -> Mesh:
        for add in (self._fuselage, self._canopy, self._wing, self._tail, self._engines, self._gear, self._extra):
            add()
        for part in self.points.keys() & PAIRED:
            self.points[f"right_{part}"], self.points[f"left_{part}"] = (
                self.points[part],
                self.points[part] * [1, -1, 1],
            )
        parts = solids.merged(self.centre + solids.both_sides(self.right))
        return Mesh(self.design.kind, self.design.size, parts, landmark_array(self.points), plain=True)

    def _section(self, x: float) -> tuple[np.ndarray, float]:
        """The fuselage's centre at x, and its girth there as a share of the full one."""
        design = self.design
        nose = max(0.0, 1 - (0.5 - x) / design.nose_length)
        tail = max(0.0, 1 - (0.5 + x) / design.tail_length) ** 1.4
        bluntness = 0.95 if design.engines == "buried" else 0.6
        girth = (1 - nose**2) ** bluntness * (1 - tail * (1 - design.tail_radius))
        droop = 0.05 if design.engines == "nose-propeller" else 0.3
        return np.array([x, 0, self.half_height * (droop * nose**2 - design.tail_rise * tail)]), girth

    def _top(self, x: float) -> np.ndarray:
        centre, girth = self._section(x)
        return centre - DOWN * girth * self.half_height

    def _fuselage(self) -> None:
        design = self.design
        stations = [
            *(0.5 - design.nose_length * np.linspace(0, 1, 8) ** 2),
            *np.linspace(design.tail_length, 0, 7) - 0.5,
        ]
        centres, girths = zip(*map(self._section, stations), strict=True)
        radii = np.outer(girths, [design.radius, self.half_height])
        self.centre += [solids.body(centres, radii), solids.body([centres[-1]] * 2, [radii[-1], (0, 0)], DARK)]
        self.points |= {"nose": centres[0], "tail_cone": centres[-1]}

    def _canopy(self) -> None:
        design = self.design
        if design.canopy == "bubble":
            x = 0.46 - design.wing_position if design.engines == "nose-propeller" else 0.5 - 0.6 * design.nose_length
            front = self._top(x - 0.06) + FORWARD * 0.06 + DOWN * 0.008
            self.centre.append(solids.pod(front, 0.22, (0.6 * design.radius, 0.036), DARK))
        else:
            stations = 0.5 - design.nose_length * np.array(
                [0.7, 0.85, 1.0] if design.size == "small" else [0.3, 0.4, 0.52]
            )
            centres, girths = zip(*map(self._section, stations), strict=True)
            radii = np.outer(girths, [design.radius, self.half_height])
            self.centre.append(solids.body(centres - DOWN * radii[:, 1:] * 0.42, radii * [0.88, 0.56], DARK))

    def _wing_at(self, share: float) -> tuple[np.ndarray, float]:
        """The leading edge and chord at a share of the way from the fuselage's side to the tip."""
        design = self.design
        side = design.radius * math.sqrt(max(1 - design.wing_height**2, 0.4))
        root = np.array([0.5 - design.wing_position, side, -design.wing_height * self.half_height])
        outward = np.array([-_slope(design.sweep_deg), 1, -_slope(design.dihedral_deg)]) * (design.span / 2 - side)
        return root + share * outward, design.root_chord * (1 - share * (1 - design.taper))

    def _wing(self) -> None:
        (root, root_chord), (tip, tip_chord) = self._wing_at(0), self._wing_at(1)
        edge, chords = [root * [1, 0, 1], root, tip], [root_chord, root_chord, tip_chord]
        if self.design.winglet > 0:
            edge.append(tip + self.design.winglet * np.array([-0.8, 0.3, -1]))
            chords.append(tip_chord * 0.4)
        self.right.append(solids.surface(edge, chords, 0.05 if self.design.engines == "buried" else 0.12))
        self.points |= {
            "wing_root_leading": root,
            "wing_root_trailing": root - FORWARD * root_chord,
            "wing_tip": edge[-1] - FORWARD * chords[-1] / 2,
        }

    def _tail(self) -> None:
        design = self.design
        tip_chord, run = design.fin_chord * design.fin_taper, design.fin_height * _slope(design.fin_sweep_deg) * 0.8
        root = self._top(max(-0.5 - design.fin_overhang + tip_chord + run, design.fin_chord - 0.5))
        tip = root - FORWARD * run - DOWN * design.fin_height * 0.85
        foot = np.array([root[0], 0, self._section(root[0] - design.fin_chord)[0][2] + 1e-3])
        chords = [design.fin_chord, design.fin_chord, tip_chord]
        stabilizer_tip = self._stabilizer(root, tip)
        if design.fins == "end-plates":
            chord = design.fin_chord * 0.6
            root = stabilizer_tip * [1, 0, 1] + FORWARD * chord / 2
            tip, tip_chord = root - DOWN * design.fin_height * 0.6 - FORWARD * chord * 0.2, chord * 0.6
            edge = np.array([root + DOWN * 0.04, root, tip]) + RIGHT * stabilizer_tip[1]
            self.right.append(solids.surface(edge, [tip_chord, chord, tip_chord], 0.08))
        elif design.fins == "twin":
            cant = max(0.0, design.fin_taper - 0.31) * 3 * design.fin_height
            edge = np.array([foot, root, tip]) + np.outer([0, 0, cant], RIGHT) + RIGHT * design.radius * 1.2
            self.right.append(solids.surface(edge, chords, 0.05))
        else:
            self.centre.append(solids.surface([foot, root, tip], chords, 0.08))
        self.points |= {"fin_root": root, "fin_tip": tip - FORWARD * tip_chord / 2}

    def _stabilizer(self, fin_root: np.ndarray, fin_tip: np.ndarray) -> np.ndarray:
        """Add the stabilizer, if the design has one, and return the middle of its tip chord."""
        design = self.design
        chord = design.stabilizer_span * (0.4 if design.engines == "buried" else 0.3)
        height = 0 if design.fins != "single" else {"t": 0.98, "cruciform": 0.4}.get(design.tail, 0)
        root = fin_root + height * (fin_tip - fin_root) if height else self._section(chord - 0.48)[0]
        outward = np.array([-_slope(design.sweep_deg + 6), 1, -_slope(design.dihedral_deg) * (design.sweep_deg > 20)])
        tip, tip_chord = root + outward * design.stabilizer_span / 2, chord * max(0.35, design.taper * 0.8)
        if design.tail != "none":
            self.right.append(solids.surface([root, tip], [chord, tip_chord], 0.07))
            self.points["stabilizer_tip"] = tip - FORWARD * tip_chord / 2
        return tip - FORWARD * tip_chord / 2

    def _engines(self) -> None:
        design = self.design
        shares = (
            (0.58, 0.27) if design.engines.startswith("four") else (0.24,)
        )  # the innermost last: it is the landmark
        if design.engines == "nose-propeller":
            self.centre += _propeller(self.points["nose"] - FORWARD * 0.025, 0.14, design.span * 1000)
        elif design.engines == "buried":
            intake = self._section(0.58 - design.wing_position)[0] + design.radius * np.array([0, 0.95, 0.25])
            self.right += _nacelle(
                intake, 1.05 - design.wing_position, design.radius * (0.7 if design.fins == "twin" else 0.5)
            )
        elif design.engines == "rear-jets":
            self.points["engine"] = np.array(
                [-0.1 - design.wing_position / 4, design.radius * 1.5, -self.half_height * 0.5]
            )
            self.right += _nacelle(self.points["engine"], design.radius * 2.9, design.radius * 0.52)
        elif design.engines.endswith("jets"):
            for edge, _ in map(self._wing_at, shares):
                radius = design.radius * (0.42 if len(shares) > 1 else 0.58)
                self.points["engine"] = edge + radius * np.array([3.0, 0, 1.25])
                pylon = solids.surface([self.points["engine"] - FORWARD * radius, edge], [radius * 2.5] * 2, 0.12)
                self.right += [*_nacelle(self.points["engine"], radius * 3.8, radius), pylon]
        elif design.engines.endswith("propellers"):
            for edge, chord in map(self._wing_at, shares):
                self.points["engine"] = edge + FORWARD * 0.12 + DOWN * 0.012 * design.wing_height
                self.right.append(solids.pod(self.points["engine"], 0.12 + chord * 0.9, (0.026, 0.033)))
                self.right += _propeller(self.points["engine"] - FORWARD * 0.015, 0.075, design.span * 1000)

    def _gear(self) -> None:
        design = self.design
        if design.gear == "up":
            return
        small_propeller = design.size == "small" and design.engines != "buried"
        wheel = 0.028 if small_propeller else 0.017
        ground = self.half_height + (0.085 if small_propeller else 0.042)
        root, chord = self._wing_at(0.16 if design.wing_height < 0 else 0)
        hinge = root - FORWARD * chord * (0.6 if design.gear == "tricycle" else 0.05)
        hinge[2] = max(hinge[2], self.half_height * 0.4)
        self.right += _leg(hinge, np.array([hinge[0], hinge[1] + 0.02, ground]), wheel)
        if design.gear == "tricycle":
            self.centre += _leg(np.array([0.37, 0, 0]), np.array([0.38, 0, ground]), wheel * 0.85)
        else:
            self.centre += _leg(self._section(-0.42)[0], self._section(-0.44)[0] + DOWN * 0.05, wheel * 0.5)

    def _extra(self) -> None:
        design = self.design
        (middle, middle_chord), (tip, _) = self._wing_at(0.42), self._wing_at(1)
        if design.extra == "struts":
            foot = np.array([middle[0] - 0.03, design.radius * 0.6, self.half_height * 0.7])
            self.right.append(solids.surface([foot, middle - FORWARD * 0.03], [0.018, 0.018], 0.4))
        elif design.extra == "stores":
            self.right.append(solids.pod(middle + FORWARD * 0.1 + DOWN * 0.03, middle_chord + 0.1, 0.019))
        elif design.extra == "tip-tanks":
            self.right.append(solids.pod(tip + FORWARD * 0.07, 0.22, 0.013))
        elif design.extra == "canards":
            root = np.array([0.62 - design.wing_position, 0, -self.half_height * 0.3])
            reach = design.stabilizer_span / 2
            self.right.append(solids.surface([root, root + reach * np.array([-1, 1, -0.08])], [0.15, 0.035], 0.05))


def _nacelle(intake: np.ndarray, length: float, radius: float) -> list[Part]:
    faces = [(intake, 0.85), (intake - FORWARD * length, 0.55)]
    discs = [solids.body([centre] * 2, [(radius * share,) * 2, (0, 0)], DARK) for centre, share in faces]
    return [solids.pod(intake, length, radius, mouth=0.85), *discs]


def _propeller(hub: np.ndarray, radius: float, phase: float) -> list[Part]:
    """Two to four blades, or none, as a spinning propeller often shows. `phase` picks the number and the angle."""
    angles = phase + np.linspace(0, 2 * np.pi, (0, 0, 2, 3, 4)[int(phase) % 5], endpoint=False)
    tips = [hub + radius * np.array([0, math.cos(angle), math.sin(angle)]) for angle in angles]
    return [solids.surface([hub, tip], [radius * 0.1, radius * 0.07], 1.2, DARK) for tip in tips]


def _leg(hinge: np.ndarray, axle: np.ndarray, wheel_radius: float) -> list[Part]:
    tyre = solids.pod(axle + FORWARD * wheel_radius, 2.2 * wheel_radius, (wheel_radius * 0.5, wheel_radius), DARK)
    return [solids.surface([hinge, axle], [0.009, 0.009], 0.9, METAL), tyre]
