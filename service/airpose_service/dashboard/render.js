// Draws the whole page from its state. Nothing else writes to the page, apart from the settings' form.

import { Camera, KEPT_S } from "./camera.js";
import { element, html, show } from "./dom.js";
import { instruments } from "./instruments.js";
import { drawScene } from "./overlay.js";
import { plot, plotTitle, seriesOf } from "./plot.js";
import { situation } from "./situation.js";
import { healthRows, noticeRows, plan } from "./tower.js";
import { Video } from "./video.js";
import { placement } from "./viewport.js";
import { minutes, nameOf, percent } from "./words.js";

export function render(state) {
  const now = situation(state);
  for (const draw of [drawHeader, drawStrip, drawTransport, drawAircraft, drawTower, drawHistory, drawStage]) draw(state, now);
}

/** What `drawScene` takes. */
export function sceneOf({ source, service }, { aircraft, chosen }) {
  const { picture, result } = source.scene;
  return { picture, image: result.image, aircraft: aircraft ?? [], chosen, skeleton: service.model?.skeleton ?? [] };
}

/** Gives whether the element is shown. */
function shownIf(id, isShown) {
  element(id).hidden = !isShown;
  return Boolean(isShown);
}

function drawHeader({ source, service: { model, streams } }, { aircraft, isOffline }) {
  show(element("model"), model && `${model.name} ${model.version} on ${model.backend}, ${model.precision}`);
  const watched = source instanceof Camera ? source.title : "";
  const names = [...new Set([...streams.map(own => own.name), watched])].filter(Boolean);
  const label = name => (streams.find(own => own.name === name)?.is_up ? name : `${name} (offline)`);
  const options = names.map(name => html("option", { value: name }, label(name)));
  show(element("cameras"), html("option", { value: "" }, names.length ? "Live camera …" : "No live cameras"), options);
  if (element("cameras").value !== watched) element("cameras").value = watched;
  element("cameras").disabled = !names.length;
  show(element("status"), source && source.title + (isOffline ? ": offline" : aircraft ? `: ${aircraft.length} aircraft` : ""));
  for (const button of element("downloads").children) button.disabled = !aircraft;
}

function drawStage(state, now) {
  const [{ source }, canvas] = [state, element("picture")];
  show(element("trouble"), now.trouble);
  shownIf("trouble", now.trouble);
  const waiting = now.isOffline ? "Offline" : now.trouble ? "" : "Waiting for the result …";
  show(element("placeholder"), source?.scene ? "" : source ? waiting : "Drop photos or a video here");
  shownIf("zoom", source?.scene);
  if (!shownIf("picture", source?.scene)) return;
  canvas.classList.toggle("stale", now.isStale);
  canvas.classList.toggle("zoomed", source.view.zoom > 1);
  Object.assign(element("zoom-follow"), { disabled: !now.chosen, ariaPressed: String(source.view.follows) });
  const { width, height } = canvas.getBoundingClientRect();
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const [pen, scene] = [canvas.getContext("2d"), sceneOf(state, now)];
  pen.scale(devicePixelRatio, devicePixelRatio);
  drawScene(pen, scene, { width, height, ...placement(source.view, scene.image, { width, height }, now.chosen) });
}

function drawStrip({ source }) {
  const tile = ({ file, thumbnail, result, problem }, index) =>
    html(
      "button",
      { value: index, title: file.name, "aria-pressed": index === source.index },
      thumbnail ? html("img", { src: thumbnail, alt: file.name }) : html("small", { class: "line" }, file.name),
      result ? `${result.aircraft.length} aircraft` : problem ? "Not read" : "Waiting …",
    );
  show(element("strip"), shownIf("strip", source?.photos?.length > 1) && source.photos.map(tile));
}

function drawTransport({ source }) {
  if (!shownIf("transport", source instanceof Video && Number.isFinite(source.player.duration))) return;
  const { currentTime, duration, ended } = source.player;
  show(element("play"), source.playing ? "Pause" : ended ? "Replay" : "Play");
  Object.assign(element("seek"), { max: duration, value: currentTime });
  show(element("time"), `${minutes(currentTime)} / ${minutes(duration)}`);
}

function drawAircraft(_, { aircraft, chosen }) {
  const row = one => {
    const facts = [one.identity?.type, one.size && `size: ${one.size.label}`, `detection: ${percent(one.score)}`];
    return html(
      "label",
      {},
      html("input", { type: "radio", name: "aircraft", value: one.track_id }),
      html("span", { class: "line" }, html("b", {}, nameOf(one)), " ", html("small", {}, facts.filter(Boolean).join(" · "))),
      html("span", {}, one.view),
    );
  };
  show(element("list"), aircraft?.length ? aircraft.map(row) : aircraft && html("p", {}, "None in view"));
  for (const radio of element("list").querySelectorAll("input")) radio.checked = Number(radio.value) === chosen.track_id;
  show(element("instruments"), instruments(chosen));
}

function drawHistory({ source }, { chosen }) {
  const isVideo = source instanceof Video && source.scene && Number.isFinite(source.player.duration);
  const card = element("history");
  if (!shownIf("history", isVideo || source instanceof Camera)) return show(card);
  const [end, series] = [isVideo ? source.player.duration : Date.now() / 1000, seriesOf(source.history, chosen?.track_id)];
  const span = isVideo
    ? { start: 0, end, labels: [minutes(0), minutes(end)], cursor: source.player.currentTime }
    : { start: end - KEPT_S, end, labels: [`${KEPT_S} s ago`, "now"] };
  const draw = (...drawing) => show(card, plotTitle(series[0]?.isHeading), html("div", { id: "plot", class: "fills" }, drawing));
  if (!element("plot")) draw();
  draw(plot(series.filter(own => own.time >= span.start), span, element("plot").getBoundingClientRect()));
}

function drawTower({ source, service, planRangeM }, { stream, aircraft, isOffline }) {
  const hasTower = source ? source instanceof Camera : service.streams.length;
  show(element("notice-list"), shownIf("notices", hasTower) && noticeRows(service.notices));
  show(element("health-list"), shownIf("health", hasTower) && healthRows(service, isOffline && source.title));
  const drawing = element("plan-drawing");
  if (!shownIf("plan", stream?.options.camera_heading_deg != null)) return show(drawing);
  const traffic = service.status?.around === stream.name ? service.status.traffic : [];
  show(drawing, plan(stream.options, traffic, aircraft ?? [], planRangeM, drawing.getBoundingClientRect()));
}
