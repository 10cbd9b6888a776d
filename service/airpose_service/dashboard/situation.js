// What the page may claim, worked out from its state.

import { Camera } from "./camera.js";
import { aircraftOf } from "./source.js";
import { clock, sentence } from "./words.js";

/** `aircraft` is null unless they are known now. `trouble` is in words, or null. */
export function situation({ source, service, settings }) {
  const stream = source instanceof Camera ? service.streams.find(own => own.name === source.title) : undefined;
  const outage = source instanceof Camera && service.status ? cameraOutage(source, stream) : null;
  const isStale = source instanceof Camera && Boolean(service.trouble || outage || source.isStale);
  const aircraft = source?.scene && !isStale ? aircraftOf(source.scene.result) : null;
  // The choice is kept while its aircraft is hidden, and another stands in.
  const chosen = aircraft?.find(own => own.track_id === source.chosenId) ?? aircraft?.[0];
  const trouble = serviceTrouble(service.trouble, settings) ?? outage ?? source?.problem ?? null;
  return { stream, isStale, isOffline: Boolean(outage), aircraft, chosen, trouble };
}

function serviceTrouble(trouble, { key }) {
  if (!trouble) return null;
  const { error, since } = trouble;
  if (error.status === 401) return `${key ? "That key is wrong" : "This service needs its API key"}. Enter it under “Key and lens”.`;
  if (error.status >= 400 && error.status < 500) return sentence(error.message);
  return `The service has not answered since ${clock(since)}. Retrying …`;
}

function cameraOutage({ title, isStale, heardAt }, stream) {
  if (stream?.cause) return `Camera ${title} is offline since ${clock(stream.since)}: ${stream.cause}. Retrying …`;
  return isStale ? `Camera ${title} has sent no picture since ${clock(heardAt)}. Retrying …` : null;
}
