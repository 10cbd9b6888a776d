// The key, which stays in the tab, and the lens, which stays in the browser. The form is only a draft of them.

import { element } from "./dom.js";

const [KEY, LENS] = ["airpose-key", "airpose-lens"];
const NEEDS = {
  hfov_deg: ["camera_heading_deg", "A heading needs this too."],
  camera_heading_deg: ["camera_pitch_deg", "A pitch needs this too."],
};

export function savedSettings() {
  return { key: sessionStorage.getItem(KEY) ?? "", options: JSON.parse(localStorage.getItem(LENS)) ?? {} };
}

export function wireSettings(onApplied) {
  const dialog = element("settings");
  const form = dialog.querySelector("form");
  const numbers = [...form.querySelectorAll("[type=number]")];

  element("open-settings").onclick = () => {
    const { key, options } = savedSettings();
    form.elements.key.value = key;
    for (const input of numbers) {
      input.value = options[input.name] ?? "";
      complain(input, "");
    }
    dialog.showModal();
  };
  element("cancel").onclick = () => dialog.close();
  form.onsubmit = event => {
    const options = Object.fromEntries(numbers.filter(own => own.value).map(own => [own.name, own.valueAsNumber]));
    const [faulty] = numbers.filter(input => complain(input, faultOf(input, options)));
    if (faulty) {
      event.preventDefault();
      return faulty.focus();
    }
    sessionStorage.setItem(KEY, form.elements.key.value.trim());
    localStorage.setItem(LENS, JSON.stringify(options));
    onApplied();
  };
}

function faultOf(input, options) {
  if (!input.validity.valid) return `Enter a number from ${input.min} to ${input.max}.`;
  const [dependent, message] = NEEDS[input.name] ?? [];
  return !input.value && dependent in options ? message : "";
}

function complain(input, message) {
  input.nextElementSibling.textContent = message;
  input.ariaInvalid = String(Boolean(message));
  return message;
}
