// What a tower adds to the picture: the plan from above, the notices, and the state of each camera and of the feed.

import { html, svg } from "./dom.js";
import { PLANE, polar, sector } from "./geometry.js";
import { clock, distance, nameOf } from "./words.js";

/** North is up. The camera stands back from the middle, so that its field has the most room. */
export function plan({ hfov_deg: field, camera_heading_deg: heading }, traffic, aircraft, rangeM, { width, height }) {
  const [east, south] = polar(1, heading);
  const radius = 0.72 * Math.min(width / Math.abs(east), height / Math.abs(south));
  const origin = [(width - radius * east) / 2, (height - radius * south) / 2];
  const perMetre = radius / rangeM;
  const rings = [1 / 3, 2 / 3, 1].flatMap(share => {
    const [x, y] = polar(share * radius, heading + field / 2);
    return [svg("circle", { class: "grid", r: share * radius }), svg("text", { x, y: y - 4, "text-anchor": "middle" }, distance(share * rangeM))];
  });
  const named = new Set(aircraft.map(own => own.identity?.icao24));
  const others = traffic.filter(own => !named.has(own.identity.icao24)).map(own => {
    const course = (Math.atan2(own.east_m_s, own.north_m_s) * 180) / Math.PI;
    return symbol([perMetre * own.east_m, -perMetre * own.north_m], course, nameOf(own), false);
  });
  const tracks = aircraft.filter(own => own.world_attitude).map(own => {
    if (!own.position) return svg("path", { class: "ray", d: `M0 0L${polar(radius, own.bearing_deg)}` });
    const overGround = own.position.range_m * Math.cos((own.elevation_deg * Math.PI) / 180);
    return symbol(polar(perMetre * overGround, own.bearing_deg), own.world_attitude.heading_deg, nameOf(own), true);
  });
  const wedge = svg("path", { class: "sector", d: sector(radius, field / 2), transform: `rotate(${heading})` });
  return svg(
    "svg",
    { role: "img", "aria-label": "The camera's field, the traffic and the tracks, from above" },
    svg("g", { transform: `translate(${origin})` }, wedge, rings, svg("circle", { class: "traffic", r: 3 }), others, tracks),
    svg("text", { x: 0, y: 11 }, "↑ N"),
  );
}

function symbol(place, heading, name, isTracked) {
  return svg(
    "g",
    { transform: `translate(${place})` },
    svg("path", { class: isTracked ? "plane" : "traffic", d: PLANE, transform: `rotate(${heading}) scale(.4)` }),
    svg("text", { class: isTracked ? "tracked" : null, y: 20, "text-anchor": "middle" }, name),
  );
}

export function noticeRows(notices) {
  const row = ({ kind, at, stream, message, summary }) =>
    html(
      "li",
      { class: kind },
      html("time", {}, clock(at)),
      html("span", {}, message, !kind.startsWith("camera") && html("small", {}, ` · ${stream}`)),
      summary?.picture && html("img", { src: summary.picture, alt: "Its best view" }),
    );
  return notices.length ? notices.map(row) : [html("li", {}, html("small", {}, "Nothing has happened yet."))];
}

/** `stalled` names a stream that the service still takes for live. */
export function healthRows({ status, streams }, stalled) {
  const row = (isUp, name, state) => html("li", { class: isUp ? "is-up" : "is-down" }, name, " ", html("small", {}, state));
  if (!status) return [row(false, "The service", "does not answer, so the rest is not known")];
  const cameras = streams.map(({ name, is_up: isUp, since, cause }) => {
    if (isUp) return row(name !== stalled, name, name === stalled ? "has stalled" : `is live since ${clock(since)}`);
    return row(false, name, cause ? `is offline since ${clock(since)}: ${cause}` : "is connecting");
  });
  const { feed } = status;
  const silence = feed?.heard_at ? `is silent since ${clock(feed.heard_at)}` : "has sent nothing yet";
  return [...cameras, feed && row(feed.is_up, "The traffic feed", feed.is_up ? "is live" : silence)];
}
