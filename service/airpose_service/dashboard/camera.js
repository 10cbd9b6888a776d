// A live stream of the service.

import { Source } from "./source.js";

export const KEPT_S = 30;
const STALE_MS = 2200;
const PICTURE_SIDE = 1920;

export class Camera extends Source {
  heardAt = Date.now();
  #gapsMs = [0, 0];
  #listening;

  constructor(page, name) {
    super(page);
    this.title = name;
  }

  /** A camera that always sends seldom is given longer. */
  get isStale() {
    return Date.now() - this.heardAt > Math.max(STALE_MS, 2 * Math.min(...this.#gapsMs));
  }

  async run() {
    while (!this.signal.aborted) {
      this.#listening = new AbortController();
      const signal = AbortSignal.any([this.signal, this.#listening.signal]);
      const results = this.page.client.events({ stream: this.title, pictures: true, picture_side: PICTURE_SIDE, signal });
      for await (const { picture, ...result } of results) if (picture) await this.#show(picture, result);
    }
  }

  /** Without waiting for the client's next try. */
  reconnect() {
    this.#listening?.abort();
  }

  async #show(url, result) {
    const picture = Object.assign(new Image(), { src: url });
    await picture.decode();
    this.#gapsMs = [this.#gapsMs[1], Date.now() - this.heardAt];
    const time = (this.heardAt = Date.now()) / 1000;
    const isSameRun = result.frame > this.scene?.result.frame; // or else its ids have begun again
    this.history = [...this.history.filter(own => isSameRun && own.time > time - KEPT_S), { time, result }];
    this.scene = { picture, result };
    this.page.changed();
  }
}
