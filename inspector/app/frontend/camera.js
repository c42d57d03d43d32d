// Zoom and pan. They are kept relative to the whole picture, so they outlast a change of the
// canvas's size, and two viewers can share them.

const MAX_SCALE = 64; // screen pixels for one of the picture's
const MIN_ZOOM = 0.25;

/** @typedef {{ zoom: number, u: number, v: number }} Pose The centre is at (u, v), as shares. */

/**
 * The view in which a box just fits into the middle of a canvas.
 * @param {Box} box
 * @param {number[]} size The canvas's width and height.
 * @returns {View}
 */
export function fittedView([x1, y1, x2, y2], [width, height]) {
  const k = Math.max(Math.min(width / (x2 - x1), height / (y2 - y1)), 1e-6);
  return { k, x: (width - k * (x1 + x2)) / 2, y: (height - k * (y1 + y2)) / 2 };
}

export class Camera {
  /** @type {Box} The whole picture. */
  window = [0, 0, 1, 1];
  /** @type {Pose} */
  pose = { zoom: 1, u: 0.5, v: 0.5 };

  /** @param {HTMLElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
  }

  reset() {
    this.pose = { zoom: 1, u: 0.5, v: 0.5 };
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  /** @returns {View} */
  get view() {
    const [x1, y1, x2, y2] = this.window;
    const [width, height] = this.size;
    const { zoom, u, v } = this.pose;
    const k = fittedView(this.window, this.size).k * zoom;
    return { k, x: width / 2 - k * (x1 + u * (x2 - x1)), y: height / 2 - k * (y1 + v * (y2 - y1)) };
  }

  set view({ k, x, y }) {
    const [x1, y1, x2, y2] = this.window;
    const [width, height] = this.size;
    const nearPicture = (/** @type {number} */ share) => Math.min(Math.max(share, -0.5), 1.5);
    this.pose = {
      zoom: k / fittedView(this.window, this.size).k,
      u: nearPicture(((width / 2 - x) / k - x1) / (x2 - x1)),
      v: nearPicture(((height / 2 - y) / k - y1) / (y2 - y1)),
    };
  }

  /**
   * The point of the picture that lies at a point of the canvas.
   * @param {number} left
   * @param {number} top
   */
  toPicture(left, top) {
    const { k, x, y } = this.view;
    return [(left - x) / k, (top - y) / k];
  }

  /**
   * @param {number} factor
   * @param {number[]} around The point of the canvas that stays where it is.
   */
  zoomBy(factor, around = this.size.map((side) => side / 2)) {
    const { k, x, y } = this.view;
    const [left, top] = around;
    const largest = Math.max(MAX_SCALE / k, 1);
    const change = Math.max(Math.min(factor, largest), MIN_ZOOM / this.pose.zoom);
    this.view = { k: k * change, x: left - (left - x) * change, y: top - (top - y) * change };
  }

  /**
   * @param {number} dx Screen pixels.
   * @param {number} dy
   */
  panBy(dx, dy) {
    const { k, x, y } = this.view;
    this.view = { k, x: x + dx, y: y + dy };
  }

  /**
   * Zoom to a box, with some of its surroundings.
   * @param {Box} box
   */
  frame([x1, y1, x2, y2]) {
    const margin = Math.max(x2 - x1, y2 - y1, 24) * 0.4;
    this.view = fittedView([x1 - margin, y1 - margin, x2 + margin, y2 + margin], this.size);
  }
}
