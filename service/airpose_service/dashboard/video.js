// A video file. The browser plays it, the service tracks each stretch once, and the results are kept for replays.

import { Source } from "./source.js";

export const STREAM_PREFIX = "dashboard video:";
const MAX_SIDE = 1920;
const SAME_FRAME_S = 1 / 40;
const PATIENCE_MS = 400; // any longer without an answer, and the video waits for the service

export class Video extends Source {
  player = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
  playing = true; // what the user wants
  #file; #options; #stream; #canvas;
  #began = Date.now();
  #idOffset = 0;
  #previous = null; // the sample that was shown last, unless there has been a seek since
  #shownTime = NaN;

  constructor(page, file, options) {
    super(page);
    [this.title, this.#file, this.#options] = [file.name, file, options];
  }

  async run() {
    const { player } = this;
    player.src = URL.createObjectURL(this.#file);
    player.onended = () => this.setPlaying(false);
    await new Promise(resolve => (player.onloadeddata = player.onerror = resolve));
    if (!player.videoWidth) throw new Error("this browser cannot play that video. Save it as MP4, or use “airpose track”");
    const scale = Math.min(1, MAX_SIDE / Math.max(player.videoWidth, player.videoHeight));
    this.#canvas = new OffscreenCanvas(player.videoWidth * scale, player.videoHeight * scale);
    while (!this.signal.aborted) {
      if (player.error) throw new Error("the video is damaged from here on");
      if (!player.seeking && !(Math.abs(player.currentTime - this.#shownTime) < SAME_FRAME_S)) await this.#showFrame();
      if (this.playing && player.paused && !player.ended) player.play().catch(() => {}); // a pause may overtake it
      await new Promise(requestAnimationFrame);
    }
  }

  stop() {
    super.stop();
    this.#stream?.close();
    this.player.pause();
    URL.revokeObjectURL(this.player.src);
  }

  setPlaying(playing) {
    if (playing && this.player.ended) this.seek(0);
    if (!playing) this.player.pause();
    this.playing = playing;
    this.page.changed();
  }

  seek(time) {
    this.player.currentTime = this.#keptAt(time)?.time ?? time;
    [this.#previous, this.#shownTime] = [null, NaN];
    this.page.changed();
  }

  async #showFrame() {
    const time = (this.#shownTime = this.player.currentTime);
    this.#canvas.getContext("2d").drawImage(this.player, 0, 0, this.#canvas.width, this.#canvas.height);
    const [previous, sample] = [this.#previous, this.#keptAt(time) ?? (await this.#track(time))];
    if (previous && previous.time < time) previous.until = Math.max(previous.until, sample.time);
    if (this.#shownTime === time) this.#previous = sample;
    this.scene?.picture.close();
    this.scene = { picture: this.#canvas.transferToImageBitmap(), result: sample.result };
    this.page.changed();
  }

  /** A sample stands for the time from its own `until` the next one's. */
  #keptAt(time) {
    const sample = this.history.findLast(own => own.time < time + SAME_FRAME_S / 2);
    return time < sample?.until ? sample : null;
  }

  async #track(time) {
    const waiting = setTimeout(() => this.player.pause(), PATIENCE_MS);
    const frame = await this.#canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
    const { stream, captured_at, ...found } = await this.persistently(() => this.#send(frame, time)).finally(() => clearTimeout(waiting));
    const aircraft = found.aircraft.map(one => ({ ...one, track_id: one.track_id + this.#idOffset }));
    const sample = { time, until: time + SAME_FRAME_S, result: { file: this.title, ...found, aircraft, time_s: time } };
    this.history.splice(this.history.findLastIndex(own => own.time < time) + 1, 0, sample);
    return sample;
  }

  async #send(frame, time) {
    try {
      if (!this.#stream) {
        this.#stream = await this.page.client.openStream(STREAM_PREFIX + Math.random().toString(36).slice(2), this.#options);
        this.signal.throwIfAborted();
        // A new stream counts from 1 again.
        this.#idOffset = Math.max(0, ...new Set(this.results.flatMap(own => own.aircraft.map(one => one.track_id))));
      }
      return await this.#stream.track(frame, { captured_at: new Date(this.#began + 1000 * time) });
    } catch (error) {
      this.#stream?.close();
      this.#stream = null;
      throw error;
    }
  }
}
