// Zoom and pan: where the image lies on the stage, and the gestures that move it.

import { element } from "./dom.js";
import { clamp } from "./geometry.js";

const [MAX_ZOOM, ZOOM_STEP, PAN_STEP_PX, CLICK_SLOP_PX] = [40, 1.5, 60, 5];
const FOLLOWED_SHARE = 0.35; // of the stage, which an aircraft fills when it is first followed
const PANS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

/** A pixel (x, y) of the image lies at (left + scale x, top + scale y) of a stage of `width` by `height`. */
export function placement(view, image, { width, height }, chosen) {
  const scale = view.zoom * Math.min(width / image.width, height / image.height);
  const box = view.follows && chosen?.box;
  const middle = box ? [(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2] : [view.x * image.width, view.y * image.height];
  const start = (room, extent, at) => (extent <= room ? (room - extent) / 2 : clamp(room / 2 - scale * at, room - extent, 0));
  return { scale, left: start(width, scale * image.width, middle[0]), top: start(height, scale * image.height, middle[1]) };
}

/** `current()` gives `{ view, image, chosen }`, or nothing while the stage is empty. `onClick` takes a pixel of the image. */
export function wireViewport(current, onClick, changed) {
  const canvas = element("picture");
  const withStage = act => event => {
    const own = current();
    if (!own) return;
    const stage = canvas.getBoundingClientRect();
    act({ ...own, stage, ...placement(own.view, own.image, stage, own.chosen) }, event);
    changed();
  };

  /** Zooms by `factor` about the stage's point `at`, and then shifts by so many of the stage's pixels. */
  function move({ view, image, stage, scale, left, top }, factor, shift = [0, 0], at = [stage.width / 2, stage.height / 2]) {
    const grown = clamp(view.zoom * factor, 1, MAX_ZOOM) / view.zoom;
    const middle = (room, start, axis) => (at[axis] - start + (room / 2 - at[axis] - shift[axis]) / grown) / scale;
    const [x, y] = [middle(stage.width, left, 0) / image.width, middle(stage.height, top, 1) / image.height];
    Object.assign(view, { x, y, zoom: view.zoom * grown, follows: view.follows && factor !== 1 });
  }

  element("zoom-in").onclick = withStage(own => move(own, ZOOM_STEP));
  element("zoom-out").onclick = withStage(own => move(own, 1 / ZOOM_STEP));
  element("zoom-fit").onclick = withStage(({ view }) => Object.assign(view, { zoom: 1, follows: false }));
  element("zoom-follow").onclick = withStage(own => {
    const { view, chosen, stage, scale } = own;
    if (view.follows) return move(own, 1);
    const { x1, y1, x2, y2 } = chosen.box;
    move(own, (FOLLOWED_SHARE * Math.min(stage.width / (x2 - x1), stage.height / (y2 - y1))) / scale);
    view.follows = true;
  });
  canvas.onwheel = withStage((own, event) => {
    event.preventDefault();
    move(own, Math.exp(-event.deltaY / 400), undefined, [event.offsetX, event.offsetY]);
  });
  canvas.onkeydown = withStage((own, event) => {
    const factor = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP }[event.key];
    if ((!factor && !PANS[event.key]) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    move(own, factor ?? 1, PANS[event.key]?.map(way => way * PAN_STEP_PX));
  });

  const pointers = new Map();
  let travelled = 0;
  canvas.onpointerdown = ({ pointerId, offsetX, offsetY }) => {
    canvas.setPointerCapture(pointerId);
    pointers.set(pointerId, [offsetX, offsetY]);
    travelled = 0;
  };
  canvas.onpointerup = canvas.onpointercancel = ({ pointerId }) => pointers.delete(pointerId);
  const drag = withStage((own, { pointerId, offsetX, offsetY }) => {
    const [from, to] = [pointers.get(pointerId), [offsetX, offsetY]];
    const other = [...pointers.values()].find(place => place !== from);
    const apart = ([x, y], [otherX, otherY]) => Math.hypot(x - otherX, y - otherY);
    pointers.set(pointerId, to);
    travelled += apart(from, to);
    if (other) move(own, apart(to, other) / (apart(from, other) || 1), undefined, other);
    else if (travelled > CLICK_SLOP_PX) move(own, 1, [to[0] - from[0], to[1] - from[1]]);
  });
  canvas.onpointermove = event => void (pointers.has(event.pointerId) && drag(event));
  canvas.onclick = withStage(({ scale, left, top }, { offsetX, offsetY }) => {
    if (travelled <= CLICK_SLOP_PX) onClick((offsetX - left) / scale, (offsetY - top) / scale);
  });
}
