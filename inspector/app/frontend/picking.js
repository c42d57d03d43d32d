// Which shapes lie under the pointer.

const REACH = 5; // screen pixels

const probe = /** @type {OffscreenCanvasRenderingContext2D} */ (
  new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true })
);

/** @type {WeakMap<Shape, Box>} */
const extents = new WeakMap();

/**
 * @typedef {{ shape: Shape, item: number, size: number }} Hit `item` counts a shape's boxes or points.
 * @typedef {{ x: number, y: number, reach: number }} Spot All three are in the picture's pixels.
 */

/**
 * The shapes at a point of the picture, the smallest first.
 * @param {Scene} scene
 * @param {Set<string>} hidden The layers that are switched off.
 * @param {number[]} point
 * @param {View} view
 */
export function hitsAt(scene, hidden, [x, y], view) {
  const spot = { x, y, reach: REACH / view.k };
  const visible = scene.shapes.filter((shape) => !hidden.has(shape.layer));
  const hits = visible
    .filter((shape) => shape.object !== null || shape.hover?.length)
    .flatMap((shape) => [...hitsOn(shape, spot, scene)]);
  // A polygon or mask says more than the box around it, which may hold other objects too.
  const outlines = visible.filter((shape) => shape.kind === "polyline" || shape.kind === "raster");
  const outlined = new Set(outlines.map((shape) => shape.object));
  const rank = (/** @type {Hit} */ { shape }) =>
    Number(shape.kind === "boxes" && shape.object !== null && outlined.has(shape.object));
  return hits.sort((one, other) => rank(one) - rank(other) || one.size - other.size);
}

/**
 * @param {Shape} shape
 * @param {Spot} spot
 * @param {Scene} scene
 * @returns {Generator<Hit>}
 */
function* hitsOn(shape, spot, scene) {
  if (shape.kind === "boxes") {
    for (let at = 0; at < shape.boxes.length; at += 4) {
      const box = shape.boxes.slice(at, at + 4);
      if (holds(box, spot, spot.reach / 2)) yield { shape, item: at / 4, size: areaOf(box) };
    }
  } else if (shape.kind === "points") {
    for (let at = 0; at < shape.points.length; at += 2) {
      const distance = Math.hypot(shape.points[at] - spot.x, shape.points[at + 1] - spot.y);
      const isNear = distance <= spot.reach * (0.5 + shape.radius / REACH);
      // A negative size puts points ahead of every other shape, the nearest first.
      if (isNear) yield { shape, item: at / 2, size: -1 / (1 + distance) };
    }
  } else if (shape.kind === "polyline" && isOnPolyline(shape, spot, scene.paths.get(shape))) {
    yield { shape, item: 0, size: shape.closed ? areaOf(extentOf(shape)) : 0 };
  } else if (shape.kind === "raster" && isOnRaster(shape, spot, scene.images.get(shape.file))) {
    yield { shape, item: 0, size: areaOf(shape.window) };
  }
}

/**
 * @param {Polyline} shape
 * @param {Spot} spot
 * @param {Path2D | undefined} path
 */
function isOnPolyline(shape, spot, path) {
  const isDrawn = shape.width > 0 || shape.fill > 0;
  if (!path || !isDrawn || !holds(extentOf(shape), spot, spot.reach)) return false;
  if (shape.closed && probe.isPointInPath(path, spot.x, spot.y)) return true;
  probe.lineWidth = shape.closed ? spot.reach : 2 * spot.reach;
  return probe.isPointInStroke(path, spot.x, spot.y);
}

/**
 * Whether any pixel near the spot is painted. They are averaged into one, and its alpha is read.
 * @param {Raster} shape
 * @param {Spot} spot
 * @param {ImageBitmap | null | undefined} image
 */
function isOnRaster(shape, spot, image) {
  if (!image || !holds(shape.window, spot, 0)) return false;
  const [x1, y1, x2, y2] = shape.window;
  const column = ((spot.x - x1) / (x2 - x1)) * image.width;
  const row = ((spot.y - y1) / (y2 - y1)) * image.height;
  const radius = Math.max((spot.reach / 2 / (x2 - x1)) * image.width, 0.5);
  probe.clearRect(0, 0, 1, 1);
  probe.imageSmoothingQuality = "high";
  probe.drawImage(image, column - radius, row - radius, 2 * radius, 2 * radius, 0, 0, 1, 1);
  return probe.getImageData(0, 0, 1, 1).data[3] > 0;
}

/**
 * @param {Box} box Its corners may be swapped.
 * @param {Spot} spot
 * @param {number} margin
 */
function holds([x1, y1, x2, y2], { x, y }, margin) {
  const fitsAcross = x >= Math.min(x1, x2) - margin && x <= Math.max(x1, x2) + margin;
  return fitsAcross && y >= Math.min(y1, y2) - margin && y <= Math.max(y1, y2) + margin;
}

/** @param {Box} box */
function areaOf([x1, y1, x2, y2]) {
  return Math.abs((x2 - x1) * (y2 - y1));
}

/**
 * The box around a shape.
 * @param {Shape} shape
 */
export function extentOf(shape) {
  const extent = extents.get(shape) ?? boxAround(coordinatesOf(shape));
  extents.set(shape, extent);
  return extent;
}

/** @param {Shape} shape */
function coordinatesOf(shape) {
  switch (shape.kind) {
    case "boxes":
      return shape.boxes;
    case "points":
      return shape.points;
    case "polyline":
      return shape.rings.flat();
    case "raster":
      return shape.window;
    case "text":
      return shape.at;
  }
}

/** @param {number[]} coordinates x, y, x, y and so on. */
export function boxAround(coordinates) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [at, value] of coordinates.entries()) {
    const axis = at % 2;
    box[axis] = Math.min(box[axis], value);
    box[axis + 2] = Math.max(box[axis + 2], value);
  }
  return box;
}
