// Drawing one shape: boxes, an outline, points or a mask.

/** Above this many boxes or points, the dark edge that sets them off takes too long to draw. */
export const MANY = 150;

// biome-ignore format: each marker reads best on one line
/** @type {Record<string, number[][][]>} The strokes of each marker, in units of its radius. */
const MARKERS = {
  square: [[[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]],
  diamond: [[[0, -1.3], [1.3, 0], [0, 1.3], [-1.3, 0], [0, -1.3]]],
  triangle: [[[0, -1.2], [1.2, 1], [-1.2, 1], [0, -1.2]]],
  cross: [[[-1.3, 0], [1.3, 0]], [[0, -1.3], [0, 1.3]]],
  x: [[[-1, -1], [1, 1]], [[-1, 1], [1, -1]]],
};

/**
 * Where a box of the picture lies on the canvas, as left, top, width and height.
 * @param {Box} box
 * @param {View} view
 * @returns {[number, number, number, number]}
 */
export function onScreen([x1, y1, x2, y2], { k, x, y }) {
  return [k * x1 + x, k * y1 + y, k * (x2 - x1), k * (y2 - y1)];
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Pick<Scene, "images" | "paths">} scene
 * @param {Shape} shape
 * @param {View} view
 * @param {{ opacity?: number, weight?: number, plain?: boolean }} options `weight` multiplies the
 *   width of lines, and `plain` leaves out their dark edge.
 */
export function drawShape(
  pen,
  scene,
  shape,
  view,
  { opacity = 1, weight = 1, plain = false } = {},
) {
  pen.save();
  pen.globalAlpha = opacity;
  if (shape.kind === "raster") {
    drawRaster(pen, scene.images.get(shape.file), onScreen(shape.window, view));
  } else if (shape.kind === "points") {
    drawMarkers(pen, shape.points, { ...shape, radius: shape.radius * weight }, view);
  } else if (shape.kind !== "text") {
    pen.transform(view.k, 0, 0, view.k, view.x, view.y);
    pen.setLineDash(shape.dash.map((length) => length / view.k));
    const lineWidth = shape.width * weight;
    const path = scene.paths.get(shape);
    if (shape.kind === "boxes" && shape.boxes.length > 4 * MANY) {
      drawManyBoxes(pen, shape, lineWidth / view.k);
    } else if (path) {
      drawPath(pen, path, { ...shape, width: lineWidth }, view, plain);
    }
  }
  pen.restore();
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {ImageBitmap | null | undefined} image
 * @param {[number, number, number, number]} place
 */
function drawRaster(pen, image, place) {
  if (!image) return;
  pen.imageSmoothingEnabled = place[2] < image.width;
  pen.drawImage(image, ...place);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Path2D} path
 * @param {Style & { closed?: boolean }} style
 * @param {View} view
 * @param {boolean} plain
 */
function drawPath(pen, path, { color, width, fill, closed = true }, { k }, plain) {
  const opacity = pen.globalAlpha;
  if (fill && closed) {
    Object.assign(pen, { fillStyle: color, globalAlpha: opacity * fill });
    pen.fill(path);
    pen.globalAlpha = opacity;
  }
  if (!width) return;
  pen.lineJoin = plain ? "bevel" : "round";
  if (!plain && width > 1) {
    Object.assign(pen, { strokeStyle: "rgba(0, 0, 0, 0.35)", lineWidth: (width + 1.2) / k });
    pen.stroke(path);
  }
  Object.assign(pen, { strokeStyle: color, lineWidth: width / k });
  pen.stroke(path);
}

/**
 * Separate rectangles take the browser's fast path, which one path of thousands does not.
 * @param {CanvasRenderingContext2D} pen
 * @param {Boxes} shape
 * @param {number} lineWidth In the picture's pixels.
 */
function drawManyBoxes(pen, { boxes, color, fill }, lineWidth) {
  Object.assign(pen, { strokeStyle: color, lineWidth });
  pen.fillStyle = `color-mix(in srgb, ${color} ${fill * 100}%, transparent)`;
  for (let at = 0; at < boxes.length; at += 4) {
    const width = boxes[at + 2] - boxes[at];
    const height = boxes[at + 3] - boxes[at + 1];
    if (fill) pen.fillRect(boxes[at], boxes[at + 1], width, height);
    if (lineWidth) pen.strokeRect(boxes[at], boxes[at + 1], width, height);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number[]} points x, y, x, y and so on.
 * @param {Pick<Style, "color" | "marker" | "radius">} style
 * @param {View} view
 */
export function drawMarkers(pen, points, { color, marker, radius }, view) {
  const { clientWidth, clientHeight } = pen.canvas;
  const path = new Path2D();
  for (let at = 0; at < points.length; at += 2) {
    const x = view.k * points[at] + view.x;
    const y = view.k * points[at + 1] + view.y;
    const isInView = Math.min(x, y, clientWidth - x, clientHeight - y) >= -radius;
    if (isInView) addMarker(path, marker, x, y, radius);
  }
  const isFilled = marker === "circle";
  if (points.length <= 2 * MANY) {
    Object.assign(pen, { strokeStyle: "rgba(0, 0, 0, 0.6)", lineWidth: isFilled ? 2 : 3 });
    pen.stroke(path);
  }
  Object.assign(pen, { fillStyle: color, strokeStyle: color, lineWidth: 1.5 });
  if (isFilled) pen.fill(path);
  else pen.stroke(path);
}

/**
 * @param {Path2D} path
 * @param {string} marker
 * @param {number} x
 * @param {number} y
 * @param {number} radius
 */
function addMarker(path, marker, x, y, radius) {
  if (marker === "circle") {
    path.moveTo(x + radius, y);
    path.arc(x, y, radius, 0, 2 * Math.PI);
    return;
  }
  for (const [start, ...rest] of MARKERS[marker]) {
    path.moveTo(x + start[0] * radius, y + start[1] * radius);
    for (const [dx, dy] of rest) path.lineTo(x + dx * radius, y + dy * radius);
  }
}
