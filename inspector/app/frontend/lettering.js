// The text on a picture: tags, and the numbers of vertices. A text that would cover another is
// left out, and appears as the user zooms in.

import { drawMarkers } from "./shapes.js";

export const TAG_HEIGHT = 16;
/** A ring with a smaller radius on the screen would vanish under its numbers. */
const MIN_NUMBERED_RADIUS = 22;
/** The side of the cells in which the room on the canvas is given out, in screen pixels. */
const CELL = 4;

/** @typedef {[left: number, top: number, width: number, height: number]} Place */

/** Which parts of the canvas hold text already. */
export class Room {
  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.columns = Math.ceil(canvas.clientWidth / CELL);
    this.rows = Math.ceil(canvas.clientHeight / CELL);
    this.taken = new Uint8Array(this.columns * this.rows);
  }

  /** @param {Place} place */
  cells([left, top, width, height]) {
    const edges = [left, top, left + width, top + height];
    const [x1, y1, x2, y2] = edges.map((edge) => Math.round(edge / CELL));
    const cells = [];
    for (let row = Math.max(y1, 0); row < Math.min(y2, this.rows); row++) {
      for (let column = Math.max(x1, 0); column < Math.min(x2, this.columns); column++) {
        cells.push(row * this.columns + column);
      }
    }
    return cells;
  }

  /** @param {Place} place */
  isFree(place) {
    const cells = this.cells(place);
    return cells.length > 0 && !cells.some((cell) => this.taken[cell]);
  }

  /**
   * Take a place if it is free, and tell whether it was.
   * @param {Place} place
   */
  claim(place) {
    if (!this.isFree(place)) return false;
    for (const cell of this.cells(place)) this.taken[cell] = 1;
    return true;
  }
}

/**
 * Number a shape's points, or mark and number the vertices of its rings.
 * @param {CanvasRenderingContext2D} pen
 * @param {Points | Polyline} shape
 * @param {View} view
 * @param {Room} room
 * @param {boolean} isSelected A selected ring is numbered however small it is.
 */
export function drawNumbers(pen, shape, view, room, isSelected) {
  if (shape.kind === "points") {
    numberPoints(pen, shape.points, view, room);
    return;
  }
  for (const ring of shape.rings) {
    const middle = middleOf(ring);
    const radius = ring.reduce(
      (most, value, at) => Math.max(most, Math.abs(value - middle[at % 2])),
      0,
    );
    if (!isSelected && view.k * radius < MIN_NUMBERED_RADIUS) continue;
    drawMarkers(pen, ring, { color: shape.color, marker: "circle", radius: 2.2 }, view);
    drawMarkers(pen, ring.slice(0, 2), { color: "#fff", marker: "circle", radius: 3.4 }, view);
    numberPoints(pen, ring, view, room);
  }
}

/**
 * Each number stands away from the points' middle, so that it does not cover what is labelled.
 * @param {CanvasRenderingContext2D} pen
 * @param {number[]} points
 * @param {View} view
 * @param {Room} room
 */
function numberPoints(pen, points, { k, x, y }, room) {
  const [middleX, middleY] = middleOf(points);
  Object.assign(pen, { fillStyle: "#fff", strokeStyle: "rgba(0, 0, 0, 0.85)" });
  Object.assign(pen, { lineWidth: 3, lineJoin: "round" });
  for (let at = 0; at < points.length; at += 2) {
    const text = String(at / 2);
    const width = 6.5 * text.length + 2;
    const angle = Math.atan2(points[at + 1] - middleY, points[at] - middleX);
    const left = k * points[at] + x + Math.cos(angle) * (5 + width / 2) - width / 2;
    const level = k * points[at + 1] + y + Math.sin(angle) * 10;
    if (!room.claim([left - 1, level - 7, width + 2, 14])) continue;
    pen.strokeText(text, left, level);
    pen.fillText(text, left, level);
  }
}

/** @param {number[]} points x, y, x, y and so on. */
function middleOf(points) {
  const sums = [0, 0];
  for (const [at, value] of points.entries()) sums[at % 2] += value;
  return sums.map((sum) => sum / (points.length / 2));
}

/**
 * Draw a tag if there is room for it, and tell whether there was.
 * @param {CanvasRenderingContext2D} pen
 * @param {Tag} tag
 * @param {View} view
 * @param {Room} room
 * @param {number} opacity
 */
export function drawTag(pen, { at, text, color, ink, below }, { k, x, y }, room, opacity) {
  const start = k * at[0] + x;
  const foot = k * at[1] + y;
  const top = Math.max(below ? foot : foot - TAG_HEIGHT, 0);
  // Measuring text is slow, so a tag whose start is covered is given up before that.
  if (foot < -1 || !room.isFree([start, top, 12, TAG_HEIGHT])) return false;
  const width = pen.measureText(text).width + 8;
  const left = Math.min(start, room.columns * CELL - width);
  if (!room.claim([left, top, width, TAG_HEIGHT])) return false;
  Object.assign(pen, { globalAlpha: opacity, fillStyle: color });
  pen.beginPath();
  pen.roundRect(left, top, width, TAG_HEIGHT - 1, 3);
  pen.fill();
  pen.fillStyle = ink;
  pen.fillText(text, left + 4, top + TAG_HEIGHT / 2);
  pen.globalAlpha = 1;
  return true;
}
