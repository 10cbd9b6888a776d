// Asks the service for its state every second. A browser allows a host few connections, so notices come this way too.

import { AirPose } from "./airpose.js";
import { STREAM_PREFIX } from "./video.js";

const [EVERY_MS, TIMEOUT_S] = [800, 2];
const KEPT_NOTICES = 100;

export class Service {
  model = null;
  status = null; // null while it is not known
  streams = []; // the last known, without the videos of dashboards
  notices = []; // the newest first
  trouble = null; // { error, since }
  #lastNoticeId = 0;
  #client;

  constructor(url, apiKey) {
    this.#client = new AirPose(url, { apiKey, timeoutS: TIMEOUT_S, retries: 0 });
  }

  /** Runs while `wanted()` holds. `watched()` names the stream whose traffic is needed. */
  async poll({ wanted, watched, onBack, onPolled }) {
    while (wanted()) {
      const asked = Date.now();
      try {
        await this.#ask(watched());
        if (this.trouble) onBack();
        this.trouble = null;
      } catch (error) {
        [this.status, this.trouble] = [null, { error, since: this.trouble?.since ?? asked }];
      }
      onPolled();
      await new Promise(resolve => setTimeout(resolve, EVERY_MS));
    }
  }

  async #ask(stream) {
    if (this.trouble || !this.model) this.model = await this.#client.model();
    const status = await this.#client.status(stream, this.#lastNoticeId);
    this.status = { ...status, around: stream };
    this.streams = status.streams.filter(own => own.is_camera || !own.name.startsWith(STREAM_PREFIX));
    const news = status.notices.filter(own => !own.stream.startsWith(STREAM_PREFIX));
    this.notices = [...news.reverse(), ...this.notices].slice(0, KEPT_NOTICES);
    this.#lastNoticeId = status.last_notice_id;
  }
}
