// Numbers and names as people read them.

export const degrees = angle => `${Math.round(angle) || 0}°`.replace("-", "−");

/** A heading runs from 0° to 359°, and a yaw from −180° to 179°. */
export function turn(angle, isHeading) {
  const start = isHeading ? 0 : -180;
  return degrees(((((Math.round(angle) - start) % 360) + 360) % 360) + start);
}

export const percent = share => `${Math.round(100 * share)}%`;
export const distance = metres => (metres < 995 ? `${10 * Math.round(metres / 10)} m` : `${(metres / 1000).toFixed(1)} km`);
export const clock = time => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });
export const minutes = seconds => `${Math.floor(seconds / 60)}:${(Math.floor(10 * (seconds % 60)) / 10).toFixed(1).padStart(4, "0")}`;
export const nameOf = ({ identity, track_id: id }) => identity?.callsign ?? identity?.icao24 ?? `#${id}`;
export const sentence = text => `${text[0].toUpperCase()}${text.slice(1)}.`;
