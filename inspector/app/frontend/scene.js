// Drawing a picture and its shapes on a canvas. A view {k, x, y} puts picture point p at k·p + (x, y).

const VERTICES = "Vertices";
const TAG_HEIGHT = 16;
const MANY = 150; // above this many boxes or points in one shape, they go without a dark edge
const NUMBERED_REACH = 22; // a ring that is smaller on the screen would vanish under its numbers
const MARKERS = {
  square: [[[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]],
  diamond: [[[0, -1.3], [1.3, 0], [0, 1.3], [-1.3, 0], [0, -1.3]]],
  triangle: [[[0, -1.2], [1.2, 1], [-1.2, 1], [0, -1.2]]],
  cross: [[[-1.3, 0], [1.3, 0]], [[0, -1.3], [0, 1.3]]],
  x: [[[-1, -1], [1, 1]], [[-1, 1], [1, -1]]],
};

const neighbours = (window.inspectorNeighbours ??= new Map()); // by canvas: see ahead.js

// The inverse of `packed` in payload.py: the data, with its `files` by name.
function unpacked(bytes) {
  let end = bytes.indexOf(10) + 1;
  const [data, lengths] = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  const files = new Map(lengths.map(([name, length]) => [name, bytes.subarray(end, (end += length))]));
  return { ...data, files };
}

// Decodes the images of {picture, detail, shapes} and builds its paths. `earlier` lends its images.
async function loadScene({ picture, detail, shapes }, files, earlier) {
  const images = new Map();
  const names = new Set([picture, detail, ...shapes].map((part) => part?.file).filter(Boolean));
  // A bitmap is decoded once and off this thread, which an <img> is not.
  const decoded = (name) => createImageBitmap(new Blob([files.get(name)])).catch(() => null);
  await Promise.all(
    [...names].map(async (name) => images.set(name, earlier?.images.get(name) ?? (await decoded(name)))),
  );
  const paths = new Map(shapes.map((shape) => [shape, pathOf(shape)]));
  return { picture, detail, shapes, images, paths };
}

function pathOf({ boxes = [], rings = [], closed }) {
  const path = new Path2D();
  for (let at = 0; at < boxes.length; at += 4) {
    path.rect(boxes[at], boxes[at + 1], boxes[at + 2] - boxes[at], boxes[at + 3] - boxes[at + 1]);
  }
  for (const ring of rings) {
    path.moveTo(ring[0], ring[1]);
    for (let at = 0; at < ring.length; at += 2) path.lineTo(ring[at], ring[at + 1]);
    if (closed) path.closePath();
  }
  return path;
}

function fittedView([x1, y1, x2, y2], width, height, margin = 0) {
  const k = Math.max(Math.min((width - 2 * margin) / (x2 - x1), (height - 2 * margin) / (y2 - y1)), 1e-6);
  return { k, x: (width - k * (x1 + x2)) / 2, y: (height - k * (y1 + y2)) / 2 };
}

// Sizes the canvas for the screen's density and clears it. The pen then works in CSS pixels.
function penFor(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
  pen.font = `600 11px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  return pen;
}

function drawScene(canvas, scene, view, { hidden, selected = null }) {
  const pen = penFor(canvas);
  drawPicture(pen, scene, view);
  const visible = scene.shapes.filter((shape) => !hidden.has(shape.layer));
  const chosen = (shape) => selected !== null && shape.object === selected;
  const focused = visible.some(chosen);
  const dimmed = (shape) => focused && shape.object !== null && !chosen(shape);
  // The selected object lies above the others, and below the markers of locations.
  const height = (shape) => (chosen(shape) ? 1 : focused && shape.kind === "points" && shape.object === null ? 2 : 0);
  const ordered = visible.toSorted((one, other) => height(one) - height(other));
  const plain = visible.length > 4 * MANY;
  for (const shape of ordered) {
    const opacity = dimmed(shape) ? 0.5 : 1;
    drawShape(pen, scene, shape, view, { opacity, plain, weight: chosen(shape) ? 1.4 : 1 });
  }
  const [room, numbered] = [new Room(canvas.clientWidth, canvas.clientHeight), new Set()];
  for (const shape of ordered.toReversed()) {
    const switchedOff = shape.kind === "polyline" && hidden.has(VERTICES);
    if (!shape.numbered || switchedOff || dimmed(shape)) continue;
    drawNumbers(pen, shape, view, room, chosen(shape));
    numbered.add(shape.object);
  }
  for (const shape of [...visible.filter(chosen), ...visible.filter((shape) => !chosen(shape))]) {
    if (shape.kind !== "text") continue;
    const draw = (lift) => drawTag(pen, shape, { ...view, y: view.y - lift }, room, dimmed(shape) ? 0.55 : 1);
    // Where there are numbers, the place next to a corner is usually theirs.
    if (!draw(0) && numbered.has(shape.object)) draw((shape.below ? -1.2 : 1.2) * TAG_HEIGHT);
  }
}

function onScreen([x1, y1, x2, y2], { k, x, y }) {
  return [k * x1 + x, k * y1 + y, k * (x2 - x1), k * (y2 - y1)];
}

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

function drawShape(pen, scene, shape, view, { opacity = 1, weight = 1, plain = false }) {
  pen.save();
  pen.globalAlpha = opacity;
  if (shape.kind === "raster" && scene.images.get(shape.file)) {
    const [image, place] = [scene.images.get(shape.file), onScreen(shape.window, view)];
    pen.imageSmoothingEnabled = place[2] < image.width;
    pen.drawImage(image, ...place);
  } else if (shape.kind === "points") {
    drawMarkers(pen, shape.points, shape, view, weight);
  } else if (shape.kind === "boxes" || shape.kind === "polyline") {
    pen.transform(view.k, 0, 0, view.k, view.x, view.y);
    if (shape.boxes?.length > 4 * MANY) drawManyBoxes(pen, shape, view.k, weight);
    else drawPath(pen, scene.paths.get(shape), shape, view.k, weight, plain);
  }
  pen.restore();
}

function drawPath(pen, path, { color, width, dash, fill, closed = true }, k, weight, plain) {
  const opacity = pen.globalAlpha;
  if (fill && closed) {
    Object.assign(pen, { fillStyle: color, globalAlpha: opacity * fill });
    pen.fill(path);
    pen.globalAlpha = opacity;
  }
  if (!width) return;
  pen.lineJoin = plain ? "bevel" : "round";
  pen.setLineDash(dash.map((length) => length / k));
  if (!plain && width * weight > 1) {
    Object.assign(pen, { strokeStyle: "rgba(0, 0, 0, 0.35)", lineWidth: (width * weight + 1.2) / k });
    pen.stroke(path);
  }
  Object.assign(pen, { strokeStyle: color, lineWidth: (width * weight) / k });
  pen.stroke(path);
}

// Separate rectangles take the browser's fast path, which one path of thousands does not.
function drawManyBoxes(pen, { boxes, color, width, dash, fill }, k, weight) {
  Object.assign(pen, { strokeStyle: color, lineWidth: (width * weight) / k });
  pen.fillStyle = `color-mix(in srgb, ${color} ${fill * 100}%, transparent)`;
  pen.setLineDash(dash.map((length) => length / k));
  for (let at = 0; at < boxes.length; at += 4) {
    const place = [boxes[at], boxes[at + 1], boxes[at + 2] - boxes[at], boxes[at + 3] - boxes[at + 1]];
    if (fill) pen.fillRect(...place);
    if (width) pen.strokeRect(...place);
  }
}

function drawMarkers(pen, points, { color, marker, radius }, { k, x, y }, weight = 1) {
  const [path, size] = [new Path2D(), radius * weight];
  for (let at = 0; at < points.length; at += 2) {
    const [px, py] = [k * points[at] + x, k * points[at + 1] + y];
    if (px < -size || py < -size || px > pen.canvas.clientWidth + size || py > pen.canvas.clientHeight + size) continue;
    if (marker === "circle") {
      path.moveTo(px + size, py);
      path.arc(px, py, size, 0, 2 * Math.PI);
    }
    for (const stroke of MARKERS[marker] ?? []) {
      stroke.forEach(([dx, dy], n) => path[n ? "lineTo" : "moveTo"](px + dx * size, py + dy * size));
    }
  }
  if (points.length <= 2 * MANY) {
    Object.assign(pen, { strokeStyle: "rgba(0, 0, 0, 0.6)", lineWidth: marker === "circle" ? 2 : 3 });
    pen.stroke(path);
  }
  Object.assign(pen, { fillStyle: color, strokeStyle: color, lineWidth: 1.5 });
  if (marker === "circle") pen.fill(path);
  else pen.stroke(path);
}

function drawNumbers(pen, shape, view, room, chosen) {
  for (const ring of shape.rings ?? [shape.points]) {
    const middle = [0, 1].map((axis) => ring.reduce((sum, value, at) => sum + (at % 2 === axis) * value, 0) / (ring.length / 2));
    if (shape.rings) {
      const reach = ring.reduce((most, value, at) => Math.max(most, Math.abs(value - middle[at % 2])), 0);
      if (!chosen && view.k * reach < NUMBERED_REACH) continue;
      drawMarkers(pen, ring, { color: shape.color, marker: "circle", radius: 2.2 }, view);
      drawMarkers(pen, ring.slice(0, 2), { color: "#fff", marker: "circle", radius: 3.4 }, view);
    }
    Object.assign(pen, { fillStyle: "#fff", strokeStyle: "rgba(0, 0, 0, 0.85)", lineWidth: 3, lineJoin: "round" });
    for (let at = 0; at < ring.length; at += 2) {
      const [text, x, y] = [String(at / 2), view.k * ring[at] + view.x, view.k * ring[at + 1] + view.y];
      // Away from the ring's middle, so that the number does not cover what is labelled.
      const [width, away] = [6.5 * text.length + 2, Math.atan2(ring[at + 1] - middle[1], ring[at] - middle[0])];
      const [left, level] = [x + Math.cos(away) * (5 + width / 2) - width / 2, y + Math.sin(away) * 10];
      if (!room.claim(left - 1, level - 7, width + 2, 14)) continue;
      pen.strokeText(text, left, level);
      pen.fillText(text, left, level);
    }
  }
}

function drawTag(pen, { at, text, color, ink, below }, { k, x, y }, room, opacity) {
  const [start, foot] = [k * at[0] + x, k * at[1] + y];
  const top = Math.max(below ? foot : foot - TAG_HEIGHT, 0);
  if (foot < -1 || !room.isFree(start, top, 12, TAG_HEIGHT)) return false;
  const width = pen.measureText(text).width + 8;
  const left = Math.min(start, room.columns * Room.CELL - width);
  if (!room.claim(left, top, width, TAG_HEIGHT)) return false;
  Object.assign(pen, { globalAlpha: opacity, fillStyle: color });
  pen.beginPath();
  pen.roundRect(left, top, width, TAG_HEIGHT - 1, 3);
  pen.fill();
  pen.fillStyle = ink;
  pen.fillText(text, left + 4, top + TAG_HEIGHT / 2);
  pen.globalAlpha = 1;
  return true;
}

// Which parts of the canvas hold text already. A text that would cover another is left out.
class Room {
  static CELL = 4;

  constructor(width, height) {
    [this.columns, this.rows] = [width, height].map((side) => Math.ceil(side / Room.CELL));
    this.taken = new Uint8Array(this.columns * this.rows);
  }

  cells(x, y, width, height) {
    const [x1, y1, x2, y2] = [x, y, x + width, y + height].map((at) => Math.round(at / Room.CELL));
    const cells = [];
    for (let row = Math.max(y1, 0); row < Math.min(y2, this.rows); row++) {
      for (let column = Math.max(x1, 0); column < Math.min(x2, this.columns); column++) cells.push(row * this.columns + column);
    }
    return cells;
  }

  isFree(...place) {
    const cells = this.cells(...place);
    return cells.length > 0 && !cells.some((cell) => this.taken[cell]);
  }

  claim(...place) {
    if (!this.isFree(...place)) return false;
    for (const cell of this.cells(...place)) this.taken[cell] = 1;
    return true;
  }
}

// The key's name, unless it is meant for a control: a text box, a slider, a table or a menu.
function freeKey(event) {
  const busy = "input:not([type=checkbox]), textarea, select, [role=slider], [role=grid], [role=tab], [role=dialog], [role=listbox], [data-testid=stDataFrame]";
  const modified = event.altKey || event.ctrlKey || event.metaKey || event.defaultPrevented;
  return modified || event.composedPath().some((node) => node.matches?.(busy)) ? null : event.key;
}

const ARROW_STEPS = { ArrowLeft: -1, ArrowRight: 1 };
