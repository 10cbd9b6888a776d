// A source owns all that the page knows of it, so nothing of it is left when another takes its place.

export class Source {
  title = "";
  scene = null; // { picture, result }
  problem = null; // in words; trying again would not help
  history = []; // [{ time, result }] by time in seconds, for a source that moves
  chosenId = null;
  view = { zoom: 1, x: 0.5, y: 0.5, follows: false }; // x and y are the shares of the image at the stage's middle
  #stopping = new AbortController();

  /** `page` has the current `client`, and `changed()`, which draws the page again. */
  constructor(page) {
    this.page = page;
  }

  get signal() {
    return this.#stopping.signal;
  }

  /** Resolves when there is nothing more to show. */
  async run() {}

  /** What there is to save. */
  get results() {
    return this.history.map(({ result }) => result);
  }

  stop() {
    this.#stopping.abort();
  }

  /** Waits out a service that is away or busy. */
  async persistently(attempt) {
    for (;;) {
      this.signal.throwIfAborted();
      try {
        return await attempt();
      } catch (error) {
        if (error.code !== "unreachable" && ![502, 503, 504].includes(error.status)) throw error;
        await new Promise(resolve => setTimeout(resolve, 700));
      }
    }
  }
}

/** In the order of their ids. A photo's aircraft are numbered as they come. */
export function aircraftOf(result) {
  return result.aircraft.map((one, index) => ({ track_id: index + 1, ...one })).sort((a, b) => a.track_id - b.track_id);
}
