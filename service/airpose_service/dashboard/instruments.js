// The chosen aircraft's dials and read-outs.

import { drawAirframe } from "./airframe.js";
import { degrees, shownAngles } from "./geometry.js";

const SECTOR_RADIUS = 41;
const element = id => document.getElementById(id);

export function showInstruments(aircraft) {
  element("instruments").classList.toggle("idle", !aircraft);
  if (!aircraft) {
    for (const id of ["pitch", "roll", "heading", "uncertainty"]) element(id).textContent = "–";
    for (const id of ["remark", "frame"]) element(id).textContent = "";
    return;
  }
  const { yaw, pitch, roll } = shownAngles(aircraft);
  const { attitude, world_attitude: world } = aircraft;
  element("horizon").setAttribute("transform", `rotate(${-roll}) translate(0 ${pitch})`);
  element("needle").setAttribute("transform", `rotate(${yaw})`);
  element("sector").setAttribute("d", sector(attitude.uncertainty_deg));
  const points = world ? ["N", "E", "S", "W"] : ["0", "90", "180", "−90"];
  points.forEach((name, index) => (element("compass").children[index].textContent = name));
  drawAirframe(element("airframe"), attitude.quaternion);

  element("frame").textContent = `#${aircraft.id}, from ${world ? "true north" : "the camera's axes"}`;
  element("heading-name").textContent = world ? "Heading" : "Yaw";
  const readings = { pitch, roll, heading: yaw, uncertainty: attitude.uncertainty_deg };
  for (const [id, angle] of Object.entries(readings)) element(id).textContent = degrees(angle);
  element("remark").textContent = remarks(aircraft).join(" ");
}

function sector(halfAngle) {
  const radians = (Math.min(halfAngle, 179) * Math.PI) / 180;
  const [x, y] = [SECTOR_RADIUS * Math.sin(radians), -SECTOR_RADIUS * Math.cos(radians)];
  return `M0 0L${-x} ${y}A${SECTOR_RADIUS} ${SECTOR_RADIUS} 0 ${Number(halfAngle > 90)} 1 ${x} ${y}z`;
}

function remarks({ attitude: { alternative, uncertainty_deg: uncertainty }, bearing_deg, elevation_deg }) {
  const doubt = alternative
    ? `The view is ambiguous: it may be yaw ${degrees(alternative.yaw_deg)}, pitch ${degrees(alternative.pitch_deg)}, ` +
      `roll ${degrees(alternative.roll_deg)} from the camera (${Math.round(100 * alternative.probability)}%).`
    : `Nine times in ten, the true attitude is within ${degrees(uncertainty)} of this one.`;
  return bearing_deg == null ? [doubt] : [`Bearing ${degrees(bearing_deg)}, elevation ${degrees(elevation_deg)}.`, doubt];
}
