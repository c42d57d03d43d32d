// The handles by which a box's edges are dragged.

import { onScreen } from "./shapes.js";

/**
 * A handle moves one or two of x1, y1, x2, y2, which it names by their positions in the box.
 * @typedef {{ xEdge: number | null, yEdge: number | null }} Handle
 */

/** @type {Handle[]} The corners, then the middles of the sides. */
const HANDLES = [
  { xEdge: 0, yEdge: 1 },
  { xEdge: 2, yEdge: 1 },
  { xEdge: 2, yEdge: 3 },
  { xEdge: 0, yEdge: 3 },
  { xEdge: 0, yEdge: null },
  { xEdge: 2, yEdge: null },
  { xEdge: null, yEdge: 1 },
  { xEdge: null, yEdge: 3 },
];
const HANDLE_SIDE = 7; // screen pixels

/**
 * The handles, each with its place on the canvas. A handle in the middle of a short side is left
 * out, as it would cover those at the corners, and the object.
 * @param {Box} box
 * @param {View} view
 */
function placedHandles(box, view) {
  const [left, top, width, height] = onScreen(box, view);
  const isLong = (/** @type {number} */ side) => Math.abs(side) > 4 * HANDLE_SIDE;
  return HANDLES.filter(({ xEdge }) => xEdge !== null || isLong(width))
    .filter(({ yEdge }) => yEdge !== null || isLong(height))
    .map(({ xEdge, yEdge }) => ({
      xEdge,
      yEdge,
      left: xEdge === null ? left + width / 2 : view.x + view.k * box[xEdge],
      top: yEdge === null ? top + height / 2 : view.y + view.k * box[yEdge],
    }));
}

/**
 * The nearest handle that the pointer is on, if there is one.
 * @param {Box | null} box
 * @param {View} view
 * @param {MouseEvent} pointer
 * @returns {Handle | undefined}
 */
export function handleAt(box, view, { offsetX, offsetY }) {
  if (!box) return undefined;
  const gap = (/** @type {{ left: number, top: number }} */ { left, top }) =>
    Math.max(Math.abs(left - offsetX), Math.abs(top - offsetY));
  const inReach = placedHandles(box, view).filter((handle) => gap(handle) <= HANDLE_SIDE);
  return inReach.sort((one, other) => gap(one) - gap(other))[0];
}

/** @param {Handle} handle */
export function cursorOf({ xEdge, yEdge }) {
  if (xEdge === null) return "ns-resize";
  if (yEdge === null) return "ew-resize";
  return (xEdge === 0) === (yEdge === 1) ? "nwse-resize" : "nesw-resize";
}

/**
 * The box with that handle at a point of the picture, to a tenth of a pixel.
 * @param {Box} box
 * @param {Handle} handle
 * @param {number[]} point
 */
export function dragged(box, { xEdge, yEdge }, [x, y]) {
  const edges = [...box];
  if (xEdge !== null) edges[xEdge] = Math.round(x * 10) / 10;
  if (yEdge !== null) edges[yEdge] = Math.round(y * 10) / 10;
  return edges;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Box} box
 * @param {View} view
 * @param {boolean} withFrame Whether to draw the box too, as while it is being dragged.
 */
export function drawHandles(pen, box, view, withFrame) {
  pen.save();
  Object.assign(pen, { fillStyle: "#ffffff", strokeStyle: "#ffffff", lineWidth: 1.5 });
  if (withFrame) pen.strokeRect(...onScreen(box, view));
  Object.assign(pen, { strokeStyle: "#000000", lineWidth: 1 });
  for (const { left, top } of placedHandles(box, view)) {
    pen.fillRect(left - HANDLE_SIDE / 2, top - HANDLE_SIDE / 2, HANDLE_SIDE, HANDLE_SIDE);
    pen.strokeRect(left - HANDLE_SIDE / 2, top - HANDLE_SIDE / 2, HANDLE_SIDE, HANDLE_SIDE);
  }
  pen.restore();
}
