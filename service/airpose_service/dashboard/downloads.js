// Results to take away. The CSV has the columns of `airpose predict --csv`.

import { drawScene } from "./overlay.js";

const UNPREFIXED = new Set(["attitude", "keypoints", "identity"]);
const MARKS_FOR_PX = 1100; // marks are as large as on a stage of this width

export const FORMATS = {
  json: ({ results }) => [".json", new Blob([JSON.stringify(results.length === 1 ? results[0] : results)], { type: "application/json" })],
  csv: ({ results }) => [".csv", new Blob(["\ufeff", csv(results)], { type: "text/csv" })], // Excel needs the mark to read UTF-8
  picture: async (_, shown) => [".jpg", await annotated(shown)],
};

export async function save(format, source, shown) {
  const [suffix, blob] = await FORMATS[format](source, shown);
  const download = `${source.title.replace(/\.\w+$/, "")}.airpose${suffix}`;
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function annotated(shown) {
  const { width, height } = shown.picture;
  const [canvas, unit] = [new OffscreenCanvas(width, height), Math.max(1, Math.max(width, height) / MARKS_FOR_PX)];
  const pen = canvas.getContext("2d");
  pen.scale(unit, unit);
  drawScene(pen, shown, { width: width / unit, height: height / unit, scale: width / unit / shown.image.width, left: 0, top: 0 });
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
}

function csv(results) {
  const rows = results.flatMap(({ aircraft, model, ...frame }) => aircraft.map(one => Object.fromEntries([...cells(frame), ...cells(one)])));
  const columns = [...new Set(rows.flatMap(Object.keys))];
  return [columns.length ? columns : ["score"], ...rows.map(row => columns.map(name => asCell(row[name])))].map(row => `${row}\r\n`).join("");
}

function* cells(fields, prefix = "") {
  for (const [name, value] of Object.entries(fields)) {
    if (value === null || Array.isArray(value)) continue;
    if (typeof value !== "object") yield [prefix + name, value];
    else yield* cells(value, UNPREFIXED.has(name) ? prefix : `${prefix}${name.replace("_attitude", "")}_`);
  }
}

/** A spreadsheet would run text that starts like a formula, and round text that looks like a number. */
function asCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${/^\s*[=+\-@]|^[\d.]+(e\d+)?$/i.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}
