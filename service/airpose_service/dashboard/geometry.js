// What the drawings share. The frames are the API's: x forward, y right, z down.

export const PLANE = "M0-22l2.5 5v10l17 10v3l-17-5v11l6 5v2L0 17l-8.5 2v-2l6-5V1l-17 5V3l17-10v-10z";

export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

/** A body vector in the camera frame. */
export function rotate({ w, x, y, z }, [a, b, c]) {
  const [tx, ty, tz] = [2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)];
  return [a + w * tx + y * tz - z * ty, b + w * ty + z * tx - x * tz, c + w * tz + x * ty - y * tx];
}

/** The point of a drawing that lies `radius` from its origin, `degrees` clockwise from up. */
export function polar(radius, degrees) {
  return [radius * Math.sin((degrees * Math.PI) / 180), -radius * Math.cos((degrees * Math.PI) / 180)];
}

/** The path of a wedge that opens upward. */
export function sector(radius, halfAngle) {
  const [x, y] = polar(radius, Math.min(halfAngle, 179));
  return `M0 0L${-x} ${y}A${radius} ${radius} 0 ${Number(halfAngle > 90)} 1 ${x} ${y}z`;
}

/** From true north where the camera's orientation is known, and otherwise from the camera's axes. */
export function shownAngles({ attitude, world_attitude: world }) {
  const own = world ?? attitude;
  const angle = name => ({ degrees: own[`${name}_deg`], within: own[`${name}_uncertainty_deg`] });
  return { turn: angle(world ? "heading" : "yaw"), pitch: angle("pitch"), roll: angle("roll"), isHeading: Boolean(world) };
}
