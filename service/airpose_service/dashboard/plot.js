// One track's angles over time: the heading or yaw above, and pitch and roll below.

import { html, svg } from "./dom.js";
import { shownAngles } from "./geometry.js";
import { turn } from "./words.js";

const [LEFT, RIGHT, BOTTOM, PANEL_GAP] = [42, 4, 16, 18];
const MIN_SPAN_DEG = 20;
const MAX_GAP_S = 1.5;

export function plotTitle(isHeading) {
  const names = { turn: isHeading ? "Heading" : "Yaw", pitch: "Pitch", roll: "Roll" };
  return html("h2", {}, "Over time", html("small", { class: "legend" }, Object.entries(names).map(([own, name]) => html("span", { class: own }, name))));
}

/** `[{ time, turn, pitch, roll, isHeading }]` for one track. Angles run on past the seam, so that a curve never jumps there. */
export function seriesOf(history, id) {
  const series = [];
  for (const { time, result } of history) {
    const aircraft = result.aircraft.find(own => own.track_id === id);
    if (!aircraft) continue;
    const [angles, last] = [shownAngles(aircraft), series.at(-1)];
    const near = name => angles[name].degrees - (last ? 360 * Math.round((angles[name].degrees - last[name]) / 360) : 0);
    series.push({ time, turn: near("turn"), pitch: angles.pitch.degrees, roll: near("roll"), isHeading: angles.isHeading });
  }
  return series;
}

/** `span` has the `start` and `end` in seconds, their `labels`, and perhaps a `cursor`. */
export function plot(series, { start, end, labels, cursor }, { width, height }) {
  const x = time => (LEFT + ((width - LEFT - RIGHT) * (time - start)) / (end - start)).toFixed(1);
  const tall = (height - BOTTOM - PANEL_GAP - 6) / 2;
  return svg(
    "svg",
    { role: "img", "aria-label": "The chosen aircraft's angles over time", class: cursor == null ? null : "seekable" },
    panel(series, ["turn"], angle => turn(angle, series[0].isHeading), { x, top: 6, tall, width }),
    panel(series, ["pitch", "roll"], angle => turn(angle, false), { x, top: 6 + tall + PANEL_GAP, tall, width }),
    svg("text", { x: LEFT, y: height - 2 }, labels[0]),
    svg("text", { x: width - RIGHT, y: height - 2, "text-anchor": "end" }, labels[1]),
    cursor != null && svg("path", { class: "cursor", d: `M${x(cursor)} 0V${height - BOTTOM}` }),
  );
}

/** How far along the time axis a pixel lies, from 0 to 1. */
export function shareAt(x, width) {
  return (x - LEFT) / (width - LEFT - RIGHT);
}

function panel(series, names, label, { x, top, tall, width }) {
  const grid = svg("path", { class: "grid", d: [0, 0.5, 1].map(share => `M${LEFT} ${top + share * tall}H${width - RIGHT}`).join("") });
  if (!series.length) return [grid];
  const values = series.flatMap(own => names.map(name => own[name]));
  const [least, most] = [Math.min, Math.max].map(pick => values.reduce((a, b) => pick(a, b)));
  const low = 10 * Math.floor(least / 10);
  const span = Math.max(MIN_SPAN_DEG, 10 * Math.ceil(most / 10) - low);
  const y = angle => (top + tall * (1 - (angle - low) / span)).toFixed(1);
  const path = name => series.map((own, index) => `${own.time - series[index - 1]?.time < MAX_GAP_S ? "L" : "M"}${x(own.time)} ${y(own[name])}`);
  return [
    grid,
    ...[low, low + span].map(angle => svg("text", { x: LEFT - 5, y: y(angle), dy: 4, "text-anchor": "end" }, label(angle))),
    ...names.map(name => svg("path", { class: `curve ${name}`, d: path(name).join("") })),
  ];
}
