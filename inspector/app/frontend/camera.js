// Zoom and pan. They are kept relative to the whole picture, so they outlast a change of the
// canvas's size, and two viewers can share them.

const MAX_SCALE = 64; // screen pixels for one of the picture's

class Camera {
  constructor(canvas) {
    this.canvas = canvas;
    this.window = [0, 0, 1, 1];
    this.reset();
  }

  reset() {
    this.pose = { zoom: 1, u: 0.5, v: 0.5 }; // (u, v) is the share of the picture at the centre
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get view() {
    const [[x1, y1, x2, y2], [width, height], { zoom, u, v }] = [this.window, this.size, this.pose];
    const k = fittedView(this.window, width, height).k * zoom;
    return { k, x: width / 2 - k * (x1 + u * (x2 - x1)), y: height / 2 - k * (y1 + v * (y2 - y1)) };
  }

  set view({ k, x, y }) {
    const [[x1, y1, x2, y2], [width, height]] = [this.window, this.size];
    const share = (value) => Math.min(Math.max(value, -0.5), 1.5);
    this.pose = {
      zoom: k / fittedView(this.window, width, height).k,
      u: share(((width / 2 - x) / k - x1) / (x2 - x1)),
      v: share(((height / 2 - y) / k - y1) / (y2 - y1)),
    };
  }

  toPicture(px, py) {
    const { k, x, y } = this.view;
    return [(px - x) / k, (py - y) / k];
  }

  zoomBy(factor, [px, py] = this.size.map((side) => side / 2)) {
    const { k, x, y } = this.view;
    const change = Math.max(Math.min(factor, Math.max(MAX_SCALE / k, 1)), 0.25 / this.pose.zoom);
    this.view = { k: k * change, x: px - (px - x) * change, y: py - (py - y) * change };
  }

  panBy(dx, dy) {
    const { k, x, y } = this.view;
    this.view = { k, x: x + dx, y: y + dy };
  }

  frame([x1, y1, x2, y2]) {
    const margin = Math.max(x2 - x1, y2 - y1, 24) * 0.4;
    this.view = fittedView([x1 - margin, y1 - margin, x2 + margin, y2 + margin], ...this.size);
  }
}
