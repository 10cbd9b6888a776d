// The page's one state, and the controls that change it.

import { AirPose, AirPoseError } from "./airpose.js";
import { Camera } from "./camera.js";
import { element } from "./dom.js";
import { save } from "./downloads.js";
import { clamp } from "./geometry.js";
import { aircraftAt } from "./overlay.js";
import { Photos } from "./photos.js";
import { shareAt } from "./plot.js";
import { render, sceneOf } from "./render.js";
import { Service } from "./service.js";
import { savedSettings, wireSettings } from "./settings.js";
import { situation } from "./situation.js";
import { Video } from "./video.js";
import { wireViewport } from "./viewport.js";
import { sentence } from "./words.js";

const SERVICE_URL = new URL("..", import.meta.url);
const VIDEO_NAME = /\.(mp4|m4v|mov|mkv|webm|avi|wmv|flv|mpe?g|m2?ts|ts|ogv|3gp|h26[45])$/i;
const TICK_MS = 250; // a picture goes stale without any event

const state = { settings: null, client: null, service: null, source: null, reopen: null, planRangeM: 3000, changed };
let isDrawingDue = false;

function changed() {
  if (isDrawingDue) return;
  isDrawingDue = true;
  requestAnimationFrame(() => {
    isDrawingDue = false;
    render(state);
  });
}

/** Shows the source that `make()` gives, or none, in place of the last. */
function open(make) {
  state.source?.stop();
  const source = make();
  Object.assign(state, { source, reopen: () => open(make) });
  history.replaceState(null, "", source instanceof Camera ? `#${new URLSearchParams({ camera: source.title })}` : location.pathname);
  source?.run().catch(error => {
    source.problem = sentence(error.message);
    changed();
  });
  changed();
}

function openCamera(name) {
  open(() => (name ? new Camera(state, name) : null));
}

function openFiles([...files]) {
  const isVideo = files.length === 1 && (files[0].type.startsWith("video/") || VIDEO_NAME.test(files[0].name));
  if (isVideo) open(() => new Video(state, files[0], state.settings.options));
  else if (files.length) open(() => new Photos(state, files, state.settings.options));
}

function openSample() {
  const unreachable = error => Promise.reject(new AirPoseError({ code: "unreachable", detail: error.message }));
  const load = () => fetch(new URL("sample.jpg", import.meta.url)).then(response => response.blob(), unreachable);
  open(() => new Photos(state, [{ name: "Rendered sample", load }], {})); // the user's lens is not the sample's
}

function connect() {
  const settings = savedSettings();
  const service = new Service(SERVICE_URL, settings.key);
  Object.assign(state, { settings, service, client: new AirPose(SERVICE_URL, { apiKey: settings.key }) });
  state.reopen?.();
  service.poll({
    wanted: () => state.service === service,
    watched: () => (state.source instanceof Camera ? state.source.title : undefined),
    onBack: () => state.source?.reconnect?.(),
    onPolled: () => {
      if (!state.reopen && service.status) openFirst(service.streams.find(own => own.is_camera));
      changed();
    },
  });
}

function openFirst(camera) {
  if (camera) openCamera(camera.name);
  else openSample();
}

function choose(id) {
  state.source.chosenId = id ?? state.source.chosenId;
  changed();
}

element("choose").onclick = () => element("file").click();
element("file").onchange = ({ target }) => {
  openFiles(target.files);
  target.value = "";
};
element("sample").onclick = openSample;
element("cameras").onchange = ({ target }) => openCamera(target.value);
element("list").onchange = ({ target }) => choose(Number(target.value));
element("strip").onclick = ({ target }) => target.closest("button") && state.source.select(Number(target.closest("button").value));
element("play").onclick = () => state.source.setPlaying(!state.source.playing);
element("seek").oninput = ({ target }) => state.source.seek(target.valueAsNumber);
element("history").onclick = ({ target, clientX }) => {
  const { left, width } = element("plot").getBoundingClientRect();
  if (target.closest(".seekable")) state.source.seek(clamp(shareAt(clientX - left, width), 0, 1) * state.source.player.duration);
};
element("plan-range").onchange = ({ target }) => {
  state.planRangeM = Number(target.value);
  changed();
};
for (const button of element("downloads").children) {
  button.onclick = () => save(button.dataset.save, state.source, sceneOf(state, situation(state)));
}
document.ondragover = document.ondragleave = document.ondrop = event => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") openFiles(event.dataTransfer.files);
};
wireViewport(
  () => state.source?.scene && { view: state.source.view, image: state.source.scene.result.image, chosen: situation(state).chosen },
  (x, y) => choose(aircraftAt(situation(state).aircraft ?? [], x, y)?.track_id),
  changed,
);
wireSettings(connect);
addEventListener("resize", changed);
setInterval(() => state.source instanceof Camera && changed(), TICK_MS);

connect();
const watched = new URLSearchParams(location.hash.slice(1)).get("camera");
if (watched) openCamera(watched);
render(state);
