// The JavaScript client of the AirPose service, for browsers and Node.js. It depends on nothing.

const MAX_RETRY_WAIT_S = 30;

/** A refusal by the service, or with the code "unreachable" a failure to reach it. */
export class AirPoseError extends Error {
  constructor({ detail, status = 0, code }) {
    super(detail);
    Object.assign(this, { name: "AirPoseError", status, code });
  }
}

export class AirPose {
  #base; #headers; #timeoutMs; #retries;

  constructor(url = "http://localhost:8000", { apiKey = "", timeoutS = 60, retries = 3 } = {}) {
    this.#base = String(url).replace(/\/?$/, "/");
    // A header holds bytes, so the key goes as UTF-8.
    const key = String.fromCharCode(...new TextEncoder().encode(apiKey));
    this.#headers = apiKey ? { Authorization: `Bearer ${key}` } : {};
    this.#timeoutMs = 1000 * timeoutS;
    this.#retries = retries;
  }

  /** `image` is a Blob or encoded bytes. `options` are those of the HTTP call, with `boxes` as [[x1, y1, x2, y2]]. */
  predict(image, options = {}) {
    return this.#json("POST", "v1/predict", options, image);
  }

  /** A result or `{error}` for each image, in order. */
  predictBatch(images, options = {}) {
    const form = new FormData();
    for (const image of images) form.append("image", new Blob([image]), "image");
    return this.#json("POST", "v1/predict/batch", options, form);
  }

  /** The image as the service sees it, as a JPEG Blob: upright, and in a form that any browser shows. */
  picture(image) {
    return this.#call("blob", "POST", "v1/picture", {}, image);
  }

  model() {
    return this.#json("GET", "v1/model");
  }

  /** The names of the open streams. */
  streams() {
    return this.#json("GET", "v1/streams");
  }

  /** The state of each stream and of the feed; with a stream's name, also the traffic around its camera. */
  status(stream, noticesAfter) {
    return this.#json("GET", "v1/status", { stream, notices_after: noticesAfter });
  }

  /** One aircraft.json document, as an object. */
  sendTraffic(document) {
    return this.#json("POST", "v1/traffic", {}, JSON.stringify(document));
  }

  /** Tracked results as they come, until `signal` aborts. It reconnects, and calls `onInterrupted(error)` first. */
  events(options = {}) {
    return this.#listen("v1/events", options);
  }

  /** Notices, likewise. It misses none when it reconnects. With `after: 0`, it starts with all that are kept. */
  notices(options = {}) {
    return this.#listen("v1/notices", options);
  }

  async *#listen(path, { signal, onInterrupted, ...query }) {
    for (let failures = 0; !signal?.aborted; failures++) {
      let cause = new AirPoseError({ code: "unreachable", detail: "the service closed the connection" });
      try {
        const response = await this.#fetch("GET", path, query, undefined, signal);
        failures = 0;
        for await (const { id, data } of eventsOf(response)) {
          if (id) query.after = id;
          if (data) yield JSON.parse(data);
        }
      } catch (error) {
        if (error.status >= 400 && error.status < 500) throw error;
        cause = error;
      }
      if (signal?.aborted) return;
      onInterrupted?.(cause);
      await pause(2 ** failures / 2, signal);
    }
  }

  /** Opens a stream. A browser cannot send the key on a WebSocket, so this trades it for a ticket first. */
  async openStream(name, options = {}) {
    const { ticket } = await this.#json("POST", "v1/tickets");
    const [path, query] = [`v1/streams/${encodeURIComponent(name)}`, { ...options, live: false }];
    const socket = new WebSocket(this.#url(path, { ...query, ticket }).href.replace(/^http/, "ws"));
    const { type } = await new Promise(resolve => (socket.onopen = socket.onerror = resolve));
    if (type === "open") return new Stream(socket);
    await this.#json("GET", path, query); // a WebSocket's error hides its cause, which this raises
    throw new AirPoseError({ code: "stream_refused", detail: "the stream was refused: a proxy may not pass WebSockets, or this origin is not allowed" });
  }

  #url(path, { boxes, ...fields } = {}) {
    const url = new URL(path, this.#base);
    for (const [name, value] of Object.entries(fields)) if (value != null) url.searchParams.set(name, value);
    for (const box of boxes ?? []) url.searchParams.append("box", box.join(","));
    return url;
  }

  #json(method, path, query, body) {
    return this.#call("json", method, path, query, body);
  }

  async #call(form, method, path, query, body) {
    for (let attempt = 0; ; attempt++) {
      try {
        return await (await this.#fetch(method, path, query, body, AbortSignal.timeout(this.#timeoutMs)))[form]();
      } catch (error) {
        if (attempt >= this.#retries || ![429, 502, 503, 504].includes(error.status)) throw error;
        await pause(error.retryAfterS || 2 ** attempt / 4);
      }
    }
  }

  async #fetch(method, path, query, body, signal) {
    const response = await fetch(this.#url(path, query), { method, headers: this.#headers, body, signal }).catch(error => {
      throw new AirPoseError({ code: "unreachable", detail: `no answer from ${this.#base}: ${error.message}` });
    });
    if (response.ok) return response;
    const problem = await response.json().catch(() => ({}));
    const error = new AirPoseError({ code: "http_error", detail: `HTTP ${response.status}`, ...problem, status: response.status });
    error.retryAfterS = Number(response.headers.get("Retry-After"));
    throw error;
  }
}

class Stream {
  #socket; #settle; #refusal;

  constructor(socket) {
    this.#socket = socket;
    socket.onmessage = ({ data }) => {
      const reply = JSON.parse(data);
      if (reply.frame === null) this.#refusal = reply.error; // of the changes; the frame's own answer follows
      else this.#settle(reply);
    };
    socket.onclose = () => this.#settle?.({ error: CLOSED });
  }

  /** One frame's tracked result. `changes` may hold `captured_at` (a Date), `hfov_deg` and the `camera_*` angles. */
  async track(image, changes) {
    if (this.#settle) throw new Error("wait for one frame's result before sending the next");
    if (this.#socket.readyState !== WebSocket.OPEN) throw new AirPoseError(CLOSED);
    const reply = await new Promise(settle => {
      this.#settle = settle;
      if (changes) this.#socket.send(JSON.stringify(changes));
      this.#socket.send(image);
    });
    const problem = this.#refusal ?? reply.error;
    this.#settle = this.#refusal = undefined;
    if (problem) throw new AirPoseError(problem);
    return reply;
  }

  close() {
    this.#socket.close();
  }
}

const CLOSED = { code: "unreachable", detail: "the stream is closed" };

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let rest = "", piece; !(piece = await reader.read()).done; ) {
      const events = (rest + piece.value).split("\n\n");
      rest = events.pop();
      for (const event of events) {
        yield Object.fromEntries(event.split("\n").map(line => [line.split(":", 1)[0], line.slice(line.indexOf(" ") + 1)]));
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

function pause(seconds, signal) {
  return new Promise(resolve => {
    const end = () => (clearTimeout(timer), signal?.removeEventListener("abort", end), resolve());
    const timer = setTimeout(end, 1000 * Math.min(seconds, MAX_RETRY_WAIT_S));
    signal?.addEventListener("abort", end);
  });
}
