// From the bytes that a canvas is sent to scenes that are ready to draw.

const NEWLINE = 10;

/**
 * The inverse of `packed` in widgets/payload.py: the data, with its `files` by name.
 * @param {Uint8Array<ArrayBuffer>} bytes
 */
export function unpacked(bytes) {
  let start = bytes.indexOf(NEWLINE) + 1;
  const [data, lengths] = JSON.parse(new TextDecoder().decode(bytes.subarray(0, start)));
  /** @type {Files} */
  const files = new Map();
  for (const [name, length] of lengths) {
    files.set(name, bytes.subarray(start, start + length));
    start += length;
  }
  return { ...data, files };
}

/**
 * Decode a scene's images and build the paths of its shapes.
 * @param {SceneData} data
 * @param {Files} files
 * @param {Scene} [earlier] Its images are used again where the files are the same.
 * @returns {Promise<Scene>}
 */
export async function loadScene({ picture, detail, shapes, hidden }, files, earlier) {
  const rasters = shapes.filter((shape) => shape.kind === "raster");
  const names = new Set([picture, detail, ...rasters].flatMap((part) => part?.file ?? []));
  /** @type {Scene["images"]} */
  const images = new Map();
  await Promise.all(
    [...names].map(async (name) => {
      images.set(name, earlier?.images.get(name) ?? (await decoded(files.get(name))));
    }),
  );
  const paths = new Map(shapes.map((shape) => [shape, pathOf(shape)]));
  return { picture, detail, shapes, hidden, images, paths };
}

/**
 * The outline of a shape's boxes or rings. Other shapes have an empty one.
 * @param {Shape} shape
 */
export function pathOf(shape) {
  const path = new Path2D();
  if (shape.kind === "boxes") {
    for (let at = 0; at < shape.boxes.length; at += 4) {
      const [x1, y1, x2, y2] = shape.boxes.slice(at, at + 4);
      path.rect(x1, y1, x2 - x1, y2 - y1);
    }
  } else if (shape.kind === "polyline") {
    for (const ring of shape.rings) {
      path.moveTo(ring[0], ring[1]);
      for (let at = 0; at < ring.length; at += 2) path.lineTo(ring[at], ring[at + 1]);
      if (shape.closed) path.closePath();
    }
  }
  return path;
}

/**
 * A bitmap is decoded once and off this thread, which an <img> is not.
 * @param {Uint8Array<ArrayBuffer> | undefined} file
 */
async function decoded(file) {
  return file ? createImageBitmap(new Blob([file])).catch(() => null) : null;
}
