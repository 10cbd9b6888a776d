// Draws a picture with each aircraft's box, skeleton, arrows and tag. Marks are in the stage's pixels, at any zoom.

import { clamp, rotate } from "./geometry.js";
import { distance, nameOf } from "./words.js";

const MIN_SKELETON_PX = 70; // on anything smaller, the marks would hide the aircraft
const [TAG_HEIGHT, GAP] = [20, 5];
const ARROWS = [[[0, 0, 1], "down"], [[0, 1, 0], "right"], [[1, 0, 0], "centre"]];

/** The style sheet has the colours, so that the legend's are the same. */
const colour = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const sideOf = keypoint => /^(left|right)/.exec(keypoint)?.[0] ?? "centre";

/** `pen` draws on a stage of `width` by `height`, where the image lies as `scale`, `left` and `top` say. */
export function drawScene(pen, { picture, image, aircraft, chosen, skeleton }, { width, height, scale, left, top }) {
  pen.drawImage(picture, left, top, scale * image.width, scale * image.height);
  const place = (x, y) => [left + scale * x, top + scale * y];
  const boxes = aircraft.map(({ box }) => [...place(box.x1, box.y1), ...place(box.x2, box.y2)]);
  const [stage, taken] = [[0, 0, width, height], [...boxes]];
  pen.lineCap = "round";
  aircraft.forEach((one, index) => {
    const [x1, y1, x2, y2] = boxes[index];
    if (!overlap(boxes[index], stage)) return;
    const side = Math.max(x2 - x1, y2 - y1);
    outlined(pen, colour(one === chosen ? "ink" : "dim"), one === chosen ? 2 : 1, () => pen.rect(x1 - 3, y1 - 3, x2 - x1 + 6, y2 - y1 + 6));
    if (side >= MIN_SKELETON_PX) drawSkeleton(pen, one.keypoints, skeleton, place, Math.min(3, side / 60));
    drawTag(pen, one, one === chosen, size => claim(boxes[index], size, stage, taken));
    const length = clamp(0.15 * side, 14, 34);
    const corner = claim(boxes[index], [2 * length, 2 * length], stage, taken) ?? [Math.max(x1, 0), Math.min(y2, height) - 2 * length];
    drawArrows(pen, one.attitude.quaternion, corner.map(edge => edge + length), length - 3);
  });
}

/** The smallest aircraft at a pixel of the image. */
export function aircraftAt(aircraft, x, y) {
  const hits = aircraft.filter(({ box }) => box.x1 <= x && x <= box.x2 && box.y1 <= y && y <= box.y2);
  return hits.sort((a, b) => a.box.x2 - a.box.x1 - (b.box.x2 - b.box.x1))[0];
}

/** The top left of a free place of that size, on the stage and beside the box. It is added to the `taken` boxes. */
export function claim([x1, y1, x2, y2], [width, height], stage, taken) {
  const [across, down] = [x => clamp(x, 0, stage[2] - width), y => clamp(y, 0, stage[3] - height)];
  const rows = [y1 - GAP - height, y2 + GAP].flatMap(y => [x1 - 3, x2 - width].map(x => [x, y]));
  const columns = [x1 - GAP - width, x2 + GAP].flatMap(x => [y1, y2 - height].map(y => [x, y]));
  const places = [...rows, ...columns].map(([x, y]) => [across(x), down(y), across(x) + width, down(y) + height]);
  const free = places.find(own => !taken.some(other => overlap(own, other)));
  if (free) taken.push(free);
  return free?.slice(0, 2);
}

function overlap(a, b) {
  return a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];
}

function outlined(pen, style, lineWidth, trace) {
  pen.beginPath();
  trace();
  Object.assign(pen, { strokeStyle: "#0007", lineWidth: lineWidth + 1.5 }).stroke();
  Object.assign(pen, { strokeStyle: style, fillStyle: style, lineWidth }).stroke();
}

function line(pen, style, lineWidth, from, to) {
  outlined(pen, style, lineWidth, () => {
    pen.moveTo(...from);
    pen.lineTo(...to);
  });
}

function drawSkeleton(pen, keypoints, skeleton, place, radius) {
  const at = name => place(keypoints[name].x, keypoints[name].y);
  for (const [start, end] of skeleton.filter(ends => ends.every(name => keypoints[name]))) {
    line(pen, colour(sideOf(start) === sideOf(end) ? sideOf(start) : "centre"), radius / 2.4, at(start), at(end));
  }
  for (const name of Object.keys(keypoints).filter(own => keypoints[own])) {
    outlined(pen, colour(sideOf(name)), radius / 2.4, () => pen.arc(...at(name), radius, 0, 2 * Math.PI));
    if (keypoints[name].visible) pen.fill();
  }
}

function drawArrows(pen, quaternion, [x, y], length) {
  const arrows = ARROWS.map(([axis, name]) => [rotate(quaternion, axis), name]).sort(([[a]], [[b]]) => b - a);
  for (const [[, right, down], name] of arrows) {
    const tip = [x + length * right, y + length * down];
    line(pen, colour(name), 2, [x, y], tip);
    outlined(pen, colour(name), 2, () => pen.arc(...tip, 1.2, 0, 2 * Math.PI));
  }
}

function drawTag(pen, aircraft, isChosen, placeFor) {
  pen.font = "600 13px system-ui, sans-serif";
  const text = nameOf(aircraft) + (aircraft.position?.source === "traffic" ? ` · ${distance(aircraft.position.range_m)}` : "");
  const width = pen.measureText(text).width + 12;
  const corner = placeFor([width, TAG_HEIGHT]);
  if (!corner) return;
  Object.assign(pen, { fillStyle: colour(isChosen ? "ink" : "card") }).fillRect(...corner, width, TAG_HEIGHT);
  Object.assign(pen, { fillStyle: colour(isChosen ? "card" : "ink") }).fillText(text, corner[0] + 6, corner[1] + 15);
}
