// The chosen aircraft's dials and numbers.

import { airframe } from "./airframe.js";
import { html, svg } from "./dom.js";
import { PLANE, polar, sector, shownAngles } from "./geometry.js";
import { degrees, distance, nameOf, percent, turn } from "./words.js";

const LADDER = "M-200 0H200M-7-10H7M-14-20H14M-7-30H7M-14-40H14M-7 10H7M-14 20H14M-7 30H7M-14 40H14";

/** Without an aircraft, the dials are blank. */
export function instruments(aircraft) {
  const angles = aircraft && shownAngles(aircraft);
  const frame = angles && `${nameOf(aircraft)}, from ${angles.isHeading ? "true north" : "the camera's axes"}`;
  const dials = [
    dial("Heading dial, with the uncertainty as a sector", angles && compass(angles)),
    dial("Attitude indicator", angles && horizon(angles)),
    dial("The airframe as the camera sees it", angles && airframe(aircraft.attitude.quaternion)),
  ];
  const numbers = readings(aircraft, angles).map(([name, value]) =>
    html("div", {}, html("dt", {}, name), html("dd", { "data-reading": name }, value ?? "–")),
  );
  return [
    html("h2", {}, "Attitude", html("small", {}, frame)),
    html("div", { class: aircraft ? "dials" : "dials idle" }, dials),
    html("dl", { class: "readings" }, numbers),
    html("p", { id: "remark" }, aircraft && doubt(aircraft.attitude)),
  ];
}

function dial(label, face) {
  const [back, bezel] = [svg("circle", { class: "dial", r: 47 }), svg("circle", { class: "bezel", r: 47.5 })];
  return svg("svg", { viewBox: "-50 -50 100 100", role: "img", "aria-label": label }, back, face, bezel);
}

function horizon({ pitch, roll }) {
  const world = svg(
    "g",
    { transform: `rotate(${-roll.degrees}) translate(0 ${pitch.degrees})` },
    svg("path", { class: "sky", d: "M-200 0v-200h400V0z" }),
    svg("path", { class: "ground", d: "M-200 0v200h400V0z" }),
    svg("path", { class: "mark", d: LADDER }),
  );
  return [
    svg("clipPath", { id: "face" }, svg("circle", { r: 47 })),
    svg("g", { "clip-path": "url(#face)" }, world),
    svg("path", { class: "symbol", d: "M-32 0H-10L0 7 10 0H32" }),
  ];
}

function compass({ turn: own, isHeading }) {
  const points = (isHeading ? ["N", "E", "S", "W"] : ["0", "90", "180", "−90"]).map((name, index) => {
    const [x, y] = polar(32.5, 90 * index);
    return svg("text", { x, y: y + 3.5 }, name);
  });
  const needle = [svg("path", { class: "sector", d: sector(41, own.within) }), svg("path", { class: "plane", d: PLANE })];
  return [
    svg("circle", { class: "ticks", r: 44, pathLength: 360 }),
    ...points,
    svg("g", { id: "needle", transform: `rotate(${own.degrees})` }, needle),
  ];
}

function readings({ position, bearing_deg: bearing, crab_deg: crab } = {}, angles) {
  const within = (angle, text) => angle && `${text ?? degrees(angle.degrees)} ± ${degrees(angle.within)}`;
  return [
    [angles?.isHeading ? "Heading" : "Yaw", angles && within(angles.turn, turn(angles.turn.degrees, angles.isHeading))],
    ["Pitch", within(angles?.pitch)],
    ["Roll", within(angles?.roll)],
    ["Bearing", bearing == null ? null : turn(bearing, true)],
    ["Range", position && `${position.source === "size" ? "about " : ""}${distance(position.range_m)}`],
    ["Crab", crab == null ? null : `${degrees(Math.abs(crab))} ${crab < 0 ? "left" : "right"}`],
  ];
}

function doubt({ alternative: other, uncertainty_deg: uncertainty }) {
  if (!other) return `Nine times in ten, the true attitude is within ${degrees(uncertainty)} of this one.`;
  const angles = `yaw ${degrees(other.yaw_deg)}, pitch ${degrees(other.pitch_deg)}, roll ${degrees(other.roll_deg)}`;
  return `The view is ambiguous. With a chance of ${percent(other.probability)}, it is ${angles} from the camera's axes.`;
}
