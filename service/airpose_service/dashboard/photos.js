// One photo or several. The service also makes each one's picture, so that it lies exactly as the result assumes.

import { Source } from "./source.js";
import { sentence } from "./words.js";

const THUMBNAIL_WIDTH = 192;

export class Photos extends Source {
  index = 0;
  #options;

  /** Each file has a `name`, and is a Blob or has a `load()` that gives one. */
  constructor(page, files, options) {
    super(page);
    this.photos = files.map(file => ({ file }));
    this.title = files[0].name;
    this.#options = options;
  }

  get results() {
    return this.photos.map(photo => photo.result).filter(Boolean);
  }

  async run() {
    for (let photo; (photo = [this.photos[this.index], ...this.photos].find(own => !own.result && !own.problem)); ) {
      try {
        Object.assign(photo, await this.persistently(() => this.#analyse(photo.file)));
      } catch (error) {
        if (this.signal.aborted || error.status === 401) throw error;
        photo.problem = sentence(error.message);
      }
      if (photo === this.photos[this.index]) await this.select(this.index);
      this.page.changed();
    }
  }

  async select(index) {
    const { file, jpeg, result, problem } = this.photos[index];
    Object.assign(this, { index, problem, title: file.name, scene: null, chosenId: null });
    Object.assign(this.view, { zoom: 1, follows: false });
    this.page.changed();
    const picture = jpeg && (await createImageBitmap(jpeg));
    if (picture && this.index === index) this.scene = { picture, result };
    this.page.changed();
  }

  async #analyse(file) {
    const [{ client }, blob] = [this.page, (await file.load?.()) ?? file];
    const [result, jpeg] = await Promise.all([client.predict(blob, this.#options), client.picture(blob)]);
    const small = await createImageBitmap(jpeg, { resizeWidth: THUMBNAIL_WIDTH, resizeQuality: "medium" });
    const canvas = Object.assign(document.createElement("canvas"), { width: small.width, height: small.height });
    canvas.getContext("2d").drawImage(small, 0, 0);
    return { result: { file: file.name, ...result }, jpeg, thumbnail: canvas.toDataURL("image/jpeg") };
  }
}
