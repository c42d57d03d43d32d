// Which shapes lie under the pointer.

const REACH = 5; // screen pixels
const probe = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

// Each hit is {shape, item, size}, the smallest first. `item` counts a shape's boxes or points.
function hitsAt(scene, hidden, x, y, k) {
  const hits = [];
  for (const shape of scene.shapes) {
    if (hidden.has(shape.layer) || (shape.object === null && !shape.hover?.length)) continue;
    for (const [item, size] of HIT_TESTS[shape.kind](shape, x, y, REACH / k, scene)) hits.push({ shape, item, size });
  }
  // A polygon or mask says more than the box around it, which may hold other objects too.
  const shaped = new Set(scene.shapes.filter((shape) => !hidden.has(shape.layer) && (shape.rings || shape.file)).map((shape) => shape.object));
  const rank = ({ shape }) => Number(shape.kind === "boxes" && shape.object !== null && shaped.has(shape.object));
  return hits.sort((a, b) => rank(a) - rank(b) || a.size - b.size);
}

const HIT_TESTS = {
  *text() {},

  *boxes({ boxes }, x, y, reach) {
    for (let at = 0; at < boxes.length; at += 4) {
      const box = [boxes[at], boxes[at + 1], boxes[at + 2], boxes[at + 3]];
      if (holds(box, x, y, reach / 2)) yield [at / 4, areaOf(box)];
    }
  },

  *points({ points, radius }, x, y, reach) {
    for (let at = 0; at < points.length; at += 2) {
      const distance = Math.hypot(points[at] - x, points[at + 1] - y);
      if (distance <= reach * (0.5 + radius / REACH)) yield [at / 2, -1 / (1 + distance)];
    }
  },

  *polyline(shape, x, y, reach, { paths }) {
    if (!(shape.width || shape.fill) || !holds(extentOf(shape), x, y, reach)) return;
    probe.lineWidth = shape.closed ? reach : 2 * reach;
    const path = paths.get(shape);
    if (shape.closed && probe.isPointInPath(path, x, y)) yield [0, areaOf(extentOf(shape))];
    else if (probe.isPointInStroke(path, x, y)) yield [0, shape.closed ? areaOf(extentOf(shape)) : 0];
  },

  *raster({ window, file }, x, y, reach, { images }) {
    const [[x1, y1, x2, y2], image] = [window, images.get(file)];
    if (!image || !holds(window, x, y, 0)) return;
    const [column, row] = [((x - x1) / (x2 - x1)) * image.width, ((y - y1) / (y2 - y1)) * image.height];
    const around = Math.max((reach / 2 / (x2 - x1)) * image.width, 0.5);
    probe.clearRect(0, 0, 1, 1);
    probe.imageSmoothingQuality = "high";
    probe.drawImage(image, column - around, row - around, 2 * around, 2 * around, 0, 0, 1, 1);
    if (probe.getImageData(0, 0, 1, 1).data[3]) yield [0, areaOf(window)];
  },
};

function holds([x1, y1, x2, y2], x, y, margin) {
  return x >= Math.min(x1, x2) - margin && x <= Math.max(x1, x2) + margin && y >= Math.min(y1, y2) - margin && y <= Math.max(y1, y2) + margin;
}

function areaOf([x1, y1, x2, y2]) {
  return Math.abs((x2 - x1) * (y2 - y1));
}

const extents = new WeakMap();

function extentOf(shape) {
  if (!extents.has(shape)) extents.set(shape, around(shape.boxes ?? shape.points ?? shape.window ?? shape.at ?? shape.rings.flat()));
  return extents.get(shape);
}

// The box around x, y, x, y, ...
function around(numbers) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  numbers.forEach((value, at) => {
    box[at % 2] = Math.min(box[at % 2], value);
    box[2 + (at % 2)] = Math.max(box[2 + (at % 2)], value);
  });
  return box;
}
