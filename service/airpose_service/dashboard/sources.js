// Where pictures come from. Each source yields `{picture, result}` until its signal aborts.

const MAX_VIDEO_SIDE = 1920;

export async function* photo(client, blob, options) {
  // The service reads formats, such as TIFF, that a browser cannot show.
  const [result, picture] = await Promise.all([client.predict(blob, options), createImageBitmap(blob).catch(() => null)]);
  yield { picture, result };
}

/** Plays a file in `player`, and tracks as many of its frames as the service keeps up with. */
export async function* video(client, file, player, options, signal) {
  player.src = URL.createObjectURL(file);
  const event = name => new Promise(resolve => {
    const listening = new AbortController();
    const done = () => (listening.abort(), resolve());
    for (const each of [name, "error"]) player.addEventListener(each, done, { signal: listening.signal });
    signal.addEventListener("abort", done, { signal: listening.signal });
  });
  let stream;
  try {
    await event("loadeddata");
    if (signal.aborted) return;
    if (!player.videoWidth) throw new Error(`this browser cannot play ${file.name}; "airpose track" can read it`);
    stream = await client.openStream(`upload-${Math.random().toString(36).slice(2, 10)}`, options);
    const [began, scale] = [Date.now(), Math.min(1, MAX_VIDEO_SIDE / Math.max(player.videoWidth, player.videoHeight))];
    const canvas = new OffscreenCanvas(player.videoWidth * scale, player.videoHeight * scale);
    await player.play();
    for (let sentTime; !signal.aborted; ) {
      if (player.error) throw new Error(`${file.name} is damaged`);
      if (player.paused) await event("play");
      await new Promise(requestAnimationFrame);
      if (signal.aborted || Math.abs(player.currentTime - sentTime) < 1 / 40) continue;
      sentTime = player.currentTime;
      canvas.getContext("2d").drawImage(player, 0, 0, canvas.width, canvas.height);
      const frame = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
      const result = await stream.track(frame, { captured_at: new Date(began + 1000 * sentTime) });
      yield { picture: canvas.transferToImageBitmap(), result };
    }
  } finally {
    stream?.close();
    player.pause();
    URL.revokeObjectURL(player.src);
  }
}

export async function* camera(client, stream, onInterrupted, signal) {
  for await (const result of client.events({ stream, pictures: true, signal, onInterrupted })) {
    if (!result.picture) continue;
    const picture = Object.assign(new Image(), { src: result.picture });
    await picture.decode();
    yield { picture, result };
  }
}
