// Draws a picture with each aircraft's box, skeleton and body axes.

import { COLOURS, rotate } from "./geometry.js";

const MAX_SIDE = 2048;
const AXES = [[[1, 0, 0], COLOURS.centre], [[0, 1, 0], COLOURS.right], [[0, 0, 1], COLOURS.down]];

/** `aircraft` have an `id`. `picture` is null where the browser cannot show the format. */
export function drawOverlay(canvas, { picture, image, aircraft }, chosenId, skeleton) {
  const shown = Math.min(canvas.clientWidth / image.width, canvas.clientHeight / image.height);
  const scale = Math.min(shown * devicePixelRatio, MAX_SIDE / Math.max(image.width, image.height));
  canvas.width = Math.max(1, image.width * scale);
  canvas.height = Math.max(1, image.height * scale);
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  pen.fillStyle = "#1d2733";
  pen.fillRect(0, 0, image.width, image.height);
  if (picture) pen.drawImage(picture, 0, 0, image.width, image.height);
  pen.lineCap = "round";
  for (const one of aircraft) drawAircraft(pen, one, one.id === chosenId, skeleton, 1 / shown);
}

/** The smallest aircraft whose box is under a click. */
export function aircraftAt(canvas, { image, aircraft }, { offsetX, offsetY }) {
  const shown = Math.min(canvas.clientWidth / image.width, canvas.clientHeight / image.height);
  const x = (offsetX - canvas.clientWidth / 2) / shown + image.width / 2;
  const y = (offsetY - canvas.clientHeight / 2) / shown + image.height / 2;
  const hits = aircraft.filter(({ box }) => box.x1 <= x && x <= box.x2 && box.y1 <= y && y <= box.y2);
  return hits.sort((a, b) => a.box.x2 - a.box.x1 - (b.box.x2 - b.box.x1))[0];
}

/** `unit` is one pixel of the screen, in the image's. */
function drawAircraft(pen, { id, box, keypoints, attitude }, chosen, skeleton, unit) {
  const stroke = (colour, width, trace) => {
    pen.beginPath();
    trace();
    Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: width * unit });
    pen.stroke();
  };
  const line = (from, to) => () => (pen.moveTo(from.x, from.y), pen.lineTo(to.x, to.y));
  const side = Math.max(box.x2 - box.x1, box.y2 - box.y1);
  const boxColour = chosen ? COLOURS.centre : "#ffffff";
  stroke(boxColour, chosen ? 2 : 1, () => pen.rect(box.x1, box.y1, box.x2 - box.x1, box.y2 - box.y1));

  for (const [start, end] of skeleton) {
    const colour = colourOf(start) === colourOf(end) ? colourOf(start) : COLOURS.centre;
    if (keypoints[start] && keypoints[end]) stroke(colour, 1.3, line(keypoints[start], keypoints[end]));
  }
  for (const [name, point] of Object.entries(keypoints)) {
    if (!point) continue;
    stroke(colourOf(name), 1.3, () => pen.arc(point.x, point.y, Math.min(3 * unit, side / 50), 0, 2 * Math.PI));
    if (point.visible) pen.fill();
  }

  const length = Math.max(Math.min(0.15 * side, 40 * unit), 12 * unit);
  const origin = { x: box.x1, y: box.y2 };
  for (const [axis, colour] of AXES) {
    const [, right, down] = rotate(attitude.quaternion, axis);
    const trace = line(origin, { x: origin.x + length * right, y: origin.y + length * down });
    stroke("#000a", 5.5, trace);
    stroke(colour, 3, trace);
  }

  pen.font = `600 ${13 * unit}px system-ui, sans-serif`;
  const top = Math.max(0, box.y1 - 20 * unit);
  pen.fillStyle = boxColour;
  pen.fillRect(box.x1 - unit, top, pen.measureText(`#${id}`).width + 12 * unit, 20 * unit);
  pen.fillStyle = "#10161f";
  pen.fillText(`#${id}`, box.x1 + 5 * unit, top + 15 * unit);
}

function colourOf(name) {
  return COLOURS[name.split("_")[0]] ?? COLOURS.centre;
}
