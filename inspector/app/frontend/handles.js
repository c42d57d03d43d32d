// The handles by which a box's edges are dragged. Each is the positions in [x1, y1, x2, y2] that it moves.

const HANDLES = [[0, 1], [2, 1], [2, 3], [0, 3], [0, null], [2, null], [null, 1], [null, 3]];
const HANDLE_SIDE = 7; // screen pixels

function handlePlaces(box, { k, x, y }) {
  // Those in the middle of a short edge would cover the corners', and the object.
  const fits = ([across, down]) => across === null ? k * Math.abs(box[2] - box[0]) > 4 * HANDLE_SIDE : down !== null || k * Math.abs(box[3] - box[1]) > 4 * HANDLE_SIDE;
  return HANDLES.filter(fits).map(([across, down]) => ({
    across,
    down,
    left: x + k * (box[across] ?? (box[0] + box[2]) / 2),
    top: y + k * (box[down] ?? (box[1] + box[3]) / 2),
  }));
}

function handleAt(box, view, { offsetX, offsetY }) {
  const gap = ({ left, top }) => Math.max(Math.abs(left - offsetX), Math.abs(top - offsetY));
  return box ? handlePlaces(box, view).filter((handle) => gap(handle) <= HANDLE_SIDE).sort((a, b) => gap(a) - gap(b))[0] : undefined;
}

function cursorOf({ across, down }) {
  if (across === null || down === null) return across === null ? "ns-resize" : "ew-resize";
  return (across === 0) === (down === 1) ? "nwse-resize" : "nesw-resize";
}

// The box with that handle at a point of the picture, to a tenth of a pixel.
function dragged(box, { across, down }, [x, y]) {
  return box.map((edge, at) => (at === across ? Math.round(x * 10) / 10 : at === down ? Math.round(y * 10) / 10 : edge));
}

function drawHandles(pen, box, view, withFrame) {
  pen.save();
  Object.assign(pen, { fillStyle: "#ffffff", strokeStyle: "#ffffff", lineWidth: 1.5, globalAlpha: 1 });
  pen.setLineDash([]);
  if (withFrame) pen.strokeRect(view.x + view.k * box[0], view.y + view.k * box[1], view.k * (box[2] - box[0]), view.k * (box[3] - box[1]));
  Object.assign(pen, { strokeStyle: "#000000", lineWidth: 1 });
  for (const { left, top } of handlePlaces(box, view)) {
    pen.fillRect(left - HANDLE_SIDE / 2, top - HANDLE_SIDE / 2, HANDLE_SIDE, HANDLE_SIDE);
    pen.strokeRect(left - HANDLE_SIDE / 2, top - HANDLE_SIDE / 2, HANDLE_SIDE, HANDLE_SIDE);
  }
  pen.restore();
}
