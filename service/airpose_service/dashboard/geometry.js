// Rotations and colours that the drawings share. The frames are the API's: x forward, y right, z down.

export const COLOURS = { left: "#ff5a5a", right: "#3ce66e", centre: "#ffd73c", down: "#5aa9ff" };

/** A body vector in the camera frame. */
export function rotate({ w, x, y, z }, [a, b, c]) {
  const [tx, ty, tz] = [2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)];
  return [a + w * tx + y * tz - z * ty, b + w * ty + z * tx - x * tz, c + w * tz + x * ty - y * tx];
}

export function degrees(angle) {
  return `${Math.round(angle) || 0}°`.replace("-", "−");
}

/** From true north where the camera's orientation is known, and otherwise from the camera's axes. */
export function shownAngles({ attitude, world_attitude: world }) {
  const { pitch_deg: pitch, roll_deg: roll } = world ?? attitude;
  return { yaw: world ? world.heading_deg : attitude.yaw_deg, pitch, roll };
}
