// Each track's recent angles, and their plot.

import { shownAngles } from "./geometry.js";

const [MIN_WINDOW_S, WINDOW_S] = [5, 20];
const [LEFT, WIDTH, MIDDLE, HALF_HEIGHT] = [34, 322, 60, 50];
const element = id => document.getElementById(id);

export class Plot {
  #samples = [];

  add(time, aircraft) {
    this.#samples = this.#samples.filter(sample => time - WINDOW_S <= sample.time && sample.time < time);
    this.#samples.push({ time, angles: new Map(aircraft.map(one => [one.id, shownAngles(one)])) });
  }

  draw(id) {
    const start = this.#samples[0]?.time ?? 0;
    const span = Math.max(MIN_WINDOW_S, (this.#samples.at(-1)?.time ?? 0) - start);
    for (const name of ["yaw", "pitch", "roll"]) {
      let path = "";
      let last;
      for (const { time, angles } of this.#samples) {
        const angle = ((angles.get(id)?.[name] + 540) % 360) - 180; // NaN while the aircraft is out of view
        const pen = Math.abs(angle - last) < 180 ? "L" : "M";
        if (!Number.isNaN(angle)) path += `${pen}${LEFT + (WIDTH * (time - start)) / span} ${MIDDLE - (HALF_HEIGHT * angle) / 180}`;
        last = angle;
      }
      element(`plot-${name}`).setAttribute("d", path);
    }
    const empty = !this.#samples.length;
    element("plot-empty").toggleAttribute("hidden", !empty);
    element("plot-start").textContent = empty ? "" : `${start.toFixed(0)} s`;
    element("plot-end").textContent = empty ? "" : `${(start + span).toFixed(0)} s`;
  }
}
