// A small solid aircraft, turned to an attitude and drawn far side first.

import { svg } from "./dom.js";
import { rotate } from "./geometry.js";

const SCALE = 40;
const [GREY, RED, GREEN, YELLOW] = [[225, 232, 242], [255, 90, 90], [60, 230, 110], [255, 215, 60]];
const STATIONS = [[1, 0.01], [0.85, 0.08], [0.6, 0.11], [0.25, 0.11], [-0.1, 0.11], [-0.5, 0.1], [-1, 0.025]]; // x, radius
const SIDES = 8;
const WING = [[0.25, 0.1, 0.04], [-0.22, 0.98, -0.04], [-0.36, 0.98, -0.04], [-0.16, 0.1, 0.04]];
const STABILIZER = [[-0.7, 0.06, 0], [-0.93, 0.4, -0.02], [-1.02, 0.4, -0.02], [-0.94, 0.04, 0]];
const FIN = [[-0.55, 0, -0.09], [-0.9, 0, -0.48], [-1.02, 0, -0.48], [-0.95, 0, -0.03]];

const around = ([x, radius], side) => [x, ...[Math.cos, Math.sin].map(f => radius * f((2 * Math.PI * side) / SIDES))];
const FACES = [
  ...STATIONS.slice(1).flatMap((aft, index) =>
    Array.from({ length: SIDES }, (_, side) => {
      const fore = STATIONS[index];
      return [[around(fore, side), around(fore, side + 1), around(aft, side + 1), around(aft, side)], GREY];
    }),
  ),
  ...[WING, STABILIZER].flatMap(right => [[right, GREEN], [right.map(([x, y, z]) => [x, -y, z]), RED]]),
  [FIN, YELLOW],
];

export function airframe(quaternion) {
  const depth = corners => corners.reduce((sum, [x]) => sum + x, 0);
  const turned = FACES.map(([corners, colour]) => [corners.map(corner => rotate(quaternion, corner)), colour]);
  turned.sort(([a], [b]) => depth(b) - depth(a));
  const polygons = turned.map(([corners, colour]) => {
    const shade = `rgb(${colour.map(channel => Math.round(channel * (0.45 + 0.55 * facing(corners))))})`;
    return svg("polygon", { points: corners.map(([, y, z]) => `${SCALE * y},${SCALE * z}`).join(" "), fill: shade, stroke: shade });
  });
  return svg("g", { class: "airframe" }, polygons);
}

/** How squarely a face meets the line of sight, from 0 to 1. */
function facing([a, b, c, d]) {
  const [u, v] = [a.map((value, axis) => c[axis] - value), b.map((value, axis) => d[axis] - value)];
  const normal = [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]];
  return Math.abs(normal[0]) / Math.hypot(...normal);
}
