// Drawing a picture and all its shapes on a canvas.

import { drawNumbers, drawTag, Room, TAG_HEIGHT } from "./lettering.js";
import { drawShape, MANY, onScreen } from "./shapes.js";

/** The layer that holds the numbers of outlines' vertices. */
const VERTICES = "Vertices";

/**
 * Size a canvas for the screen's density and clear it. The pen then works in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function penFor(canvas) {
  const width = Math.round(canvas.clientWidth * devicePixelRatio);
  const height = Math.round(canvas.clientHeight * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
  pen.font = `600 11px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  return pen;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 * @param {View} view
 * @param {Set<string>} hidden The layers that are switched off.
 * @param {number | null} selected An object to bring out. The others are dimmed.
 */
export function drawScene(canvas, scene, view, hidden, selected = null) {
  const visible = scene.shapes.filter((shape) => !hidden.has(shape.layer));
  const isSelected = (/** @type {Shape} */ shape) => selected !== null && shape.object === selected;
  const hasSelection = visible.some(isSelected);
  const isDimmed = (/** @type {Shape} */ shape) =>
    hasSelection && shape.object !== null && !isSelected(shape);
  // The selected object lies above the others, and below the markers of locations.
  const heightOf = (/** @type {Shape} */ shape) =>
    hasSelection && shape.kind === "points" && shape.object === null
      ? 2
      : Number(isSelected(shape));
  const bottomUp = visible.toSorted((one, other) => heightOf(one) - heightOf(other));

  const pen = penFor(canvas);
  drawPicture(pen, scene, view);
  const plain = visible.length > 4 * MANY;
  for (const shape of bottomUp) {
    const options = { opacity: isDimmed(shape) ? 0.5 : 1, weight: isSelected(shape) ? 1.4 : 1 };
    drawShape(pen, scene, shape, view, { ...options, plain });
  }

  // What lies on top, and so the selected object, has the first claim on room for text.
  const room = new Room(canvas);
  const numberedObjects = new Set();
  for (const shape of bottomUp.toReversed()) {
    const hasNumbers =
      shape.kind === "points" || (shape.kind === "polyline" && !hidden.has(VERTICES));
    if (!hasNumbers || !shape.numbered || isDimmed(shape)) continue;
    drawNumbers(pen, shape, view, room, isSelected(shape));
    numberedObjects.add(shape.object);
  }
  const tags = visible.filter((shape) => shape.kind === "text");
  for (const tag of tags.sort((one, other) => heightOf(other) - heightOf(one))) {
    const opacity = isDimmed(tag) ? 0.55 : 1;
    if (drawTag(pen, tag, view, room, opacity) || !numberedObjects.has(tag.object)) continue;
    // The place next to a corner usually holds that corner's number, so the tag steps aside.
    const shift = (tag.below ? 1.2 : -1.2) * TAG_HEIGHT;
    drawTag(pen, tag, { ...view, y: view.y + shift }, room, opacity);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Scene} scene
 * @param {View} view
 */
function drawPicture(pen, { picture, detail, images }, view) {
  if (!images.get(picture.file)) {
    pen.fillStyle = "rgba(128, 136, 150, 0.25)";
    pen.fillRect(...onScreen(picture.window, view));
  }
  for (const part of [picture, detail]) {
    const image = part && images.get(part.file);
    if (!image) continue;
    const place = onScreen(part.window, view);
    // Far in, the image's own pixels show as squares. A reduced copy's pixels would mislead.
    pen.imageSmoothingEnabled = part.scale < 1 || place[2] / image.width < 4;
    pen.drawImage(image, ...place);
  }
}
