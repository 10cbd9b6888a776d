// Wires the controls to the sources, and each result to the views.

import { AirPose } from "./airpose.js";
import { degrees, shownAngles } from "./geometry.js";
import { showInstruments } from "./instruments.js";
import { aircraftAt, drawOverlay } from "./overlay.js";
import { Plot } from "./plot.js";
import * as sources from "./sources.js";

const CAMERAS_EVERY_MS = 5000;
const ADVICE = {
  unauthorized: "This service needs its API key. Enter it under “Key and camera”.",
  unreachable: "The service does not answer. Check that it is running.",
};
const element = id => document.getElementById(id);
const form = element("settings").querySelector("form");
const state = { client: null, skeleton: null, scene: null, chosen: null, plot: new Plot(), running: null, again: openSample };

function showError(error) {
  element("error").hidden = !error;
  element("error").textContent = error ? (ADVICE[error.code] ?? `That did not work: ${error.message}.`) : "";
}

function cameraOptions() {
  const filled = [...form.querySelectorAll("[type=number]")].filter(input => input.value !== "");
  return Object.fromEntries(filled.map(input => [input.name, input.valueAsNumber]));
}

/** Shows what `open(signal)` yields, in place of whatever was showing. */
async function play(title, open, player) {
  state.running?.abort();
  const { signal } = (state.running = new AbortController());
  Object.assign(state, { again: () => play(title, open, player), scene: null, chosen: null, plot: new Plot() });
  offerPause(player);
  showError(null);
  element("status").textContent = `${title} …`;
  render();
  try {
    if (!state.skeleton) await describeModel();
    for await (const { picture, result } of open(signal)) {
      if (signal.aborted) break;
      const aircraft = result.aircraft.map((one, index) => ({ ...one, id: one.track_id ?? index + 1 }));
      state.scene?.picture?.close?.();
      state.scene = { picture, image: result.image, aircraft: aircraft.sort((a, b) => a.id - b.id) };
      if ("time_s" in result) state.plot.add(result.time_s, aircraft);
      const status = `${title}: ${aircraft.length} aircraft`;
      if (element("status").textContent !== status) element("status").textContent = status;
      showError(null);
      render();
    }
  } catch (error) {
    if (signal.aborted) return;
    element("status").textContent = title;
    showError(error);
  }
}

async function describeModel() {
  const { name, version, backend, precision, skeleton } = await state.client.model();
  element("model").textContent = `${name} ${version} on ${backend}, ${precision}`;
  state.skeleton = skeleton;
}

function offerPause(player) {
  const button = element("pause");
  button.hidden = !player;
  if (!player) return;
  player.onplay = player.onpause = () => (button.textContent = player.ended ? "Replay" : player.paused ? "Play" : "Pause");
  button.onclick = () => (player.paused ? player.play() : player.pause());
}

function render() {
  const aircraft = state.scene?.aircraft ?? [];
  // The choice is kept while its aircraft is hidden, and another stands in.
  const shown = aircraft.find(({ id }) => id === state.chosen) ?? aircraft[0];
  element("picture").hidden = !state.scene;
  element("invitation").hidden = Boolean(state.scene);
  if (state.scene) drawOverlay(element("picture"), state.scene, shown?.id, state.skeleton);
  showList(aircraft, shown);
  showInstruments(shown);
  state.plot.draw(shown?.id ?? state.chosen);
}

/** Rows are updated in place, so that the keyboard's focus survives each frame. */
function showList(aircraft, shown) {
  const rows = new Map([...element("list").children].map(row => [Number(row.firstChild.value), row]));
  for (const one of aircraft) {
    const row = rows.get(one.id) ?? element("list").appendChild(newRow(one.id));
    const [radio, , size, angles] = row.children;
    const { yaw, pitch, roll } = shownAngles(one);
    radio.checked = one === shown;
    size.textContent = `${one.size?.label ?? "aircraft"}, ${Math.round(100 * one.score)}%`;
    angles.textContent = [yaw, pitch, roll].map(degrees).join(" / ");
    rows.delete(one.id);
  }
  rows.forEach(row => row.remove());
  element("none").hidden = aircraft.length > 0;
}

function newRow(id) {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const row = make("label");
  const radio = make("input", { type: "radio", name: "aircraft", value: id, onchange: () => choose(id) });
  row.append(radio, make("b", { textContent: `#${id}` }), make("span"), make("span"));
  return row;
}

function choose(id) {
  state.chosen = id;
  render();
}

function openFile(file) {
  if (!file) return;
  element("cameras").value = "";
  if (!file.type.startsWith("video/")) return play(file.name, () => sources.photo(state.client, file, cameraOptions()));
  const player = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
  play(file.name, signal => sources.video(state.client, file, player, cameraOptions(), signal), player);
}

async function openSample() {
  const response = await fetch(new URL("sample.jpg", import.meta.url)).catch(() => showError({ code: "unreachable" }));
  if (response) openFile(new File([await response.blob()], "Rendered sample"));
}

async function listCameras() {
  const select = element("cameras");
  const names = await state.client.streams().catch(() => []);
  const offered = [...new Set([...names.filter(name => !name.startsWith("upload-")), select.value])].filter(Boolean);
  if (select.length && offered.join("/") === [...select.options].slice(1).map(option => option.value).join("/")) return;
  const options = offered.map(name => new Option(name, name, false, name === select.value));
  select.replaceChildren(new Option(offered.length ? "Live camera" : "No live cameras", ""), ...options);
  select.disabled = !offered.length;
}

function connect() {
  state.client = new AirPose(new URL("..", import.meta.url), { apiKey: form.elements.key.value.trim() });
  listCameras();
  state.again();
}

element("choose").onclick = () => element("file").click();
element("file").onchange = ({ target }) => (openFile(target.files[0]), (target.value = ""));
element("sample").onclick = openSample;
element("cameras").onchange = ({ target: { value: name } }) =>
  name ? play(name, signal => sources.camera(state.client, name, showError, signal)) : state.running?.abort();
element("picture").onclick = click => choose(aircraftAt(click.target, state.scene, click)?.id ?? state.chosen);
element("open-settings").onclick = () => element("settings").showModal();
form.onsubmit = ({ submitter }) => {
  if (!submitter.value) return;
  sessionStorage.setItem("airpose-key", form.elements.key.value);
  connect();
};
document.ondragover = event => (event.preventDefault(), document.body.classList.add("dragging"));
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = event => (event.preventDefault(), document.ondragleave(), openFile(event.dataTransfer.files[0]));
new ResizeObserver(render).observe(element("stage"));
form.elements.key.value = sessionStorage.getItem("airpose-key") ?? "";
connect();
setInterval(() => !document.hidden && state.skeleton && listCameras(), CAMERAS_EVERY_MS);
