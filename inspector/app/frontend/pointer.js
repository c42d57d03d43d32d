// What the mouse does on the viewer's picture: hover, click, zoom, pan, and drag a box's handle.

import { cursorOf, dragged, drawHandles, handleAt } from "./handles.js";
import { partOf } from "./page.js";
import { pathOf } from "./payload.js";
import { hitsAt } from "./picking.js";
import { penFor } from "./scene.js";
import { drawShape } from "./shapes.js";

/** A press that moves less than this is a click. */
const DRAG_PX = 4;
const TIP_GAP_PX = 14;

/**
 * @typedef {object} Press
 * @property {number} x Where the pointer last was, in the window.
 * @property {number} y
 * @property {boolean} isDrag
 * @property {import("./handles.js").Handle} [handle] The one that is held.
 * @property {Box} [box] Where that handle has dragged the box to.
 */

export class Pointer {
  /** @type {Press | undefined} */
  press;

  /**
   * @param {ShadowRoot} root
   * @param {import("./viewer.js").Viewer} viewer
   */
  constructor(root, viewer) {
    this.viewer = viewer;
    // The glass lies over the picture, so that a highlight does not need the picture redrawn.
    this.glass = /** @type {HTMLCanvasElement} */ (partOf(root, "#glass"));
    this.tip = partOf(root, "#tip");
    this.position = partOf(root, "#position");
    const options = { signal: viewer.stop.signal, passive: false };
    this.glass.addEventListener("wheel", (event) => this.zoom(event), options);
    this.glass.addEventListener("pointerdown", (event) => this.down(event), options);
    this.glass.addEventListener("pointermove", (event) => this.move(event), options);
    this.glass.addEventListener("pointerup", (event) => this.up(event), options);
    this.glass.addEventListener("lostpointercapture", () => this.letGo(), options);
    this.glass.addEventListener("pointerleave", () => this.leave(), options);
  }

  /** @param {WheelEvent} event */
  zoom(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    const speed = event.ctrlKey ? 0.01 : 0.002; // a pinch comes as small turns with Ctrl held
    this.viewer.camera.zoomBy(Math.exp(-pixels * speed), [event.offsetX, event.offsetY]);
    this.viewer.moved();
  }

  /** @param {PointerEvent} event */
  down(event) {
    if (event.button !== 0) return;
    this.glass.setPointerCapture(event.pointerId);
    const handle = handleAt(this.viewer.data.handles, this.viewer.camera.view, event);
    this.press = { x: event.clientX, y: event.clientY, isDrag: false, handle };
  }

  /** @param {PointerEvent} event */
  move(event) {
    if (this.press) this.drag(this.press, event);
    else this.hover(event);
  }

  /**
   * @param {Press} press
   * @param {PointerEvent} event
   */
  drag(press, event) {
    const { camera, data } = this.viewer;
    const dx = event.clientX - press.x;
    const dy = event.clientY - press.y;
    if (!press.isDrag && Math.hypot(dx, dy) < DRAG_PX) return;
    Object.assign(press, { x: event.clientX, y: event.clientY, isDrag: true });
    if (press.handle && data.handles) {
      const point = camera.toPicture(event.offsetX, event.offsetY);
      press.box = dragged(data.handles, press.handle, point);
      this.clear();
    } else {
      camera.panBy(dx, dy);
      this.viewer.moved();
    }
  }

  /** @param {PointerEvent} event */
  up(event) {
    const { data, outbox } = this.viewer;
    const box = this.press?.box;
    if (box) {
      outbox.post(() => ({ box, token: data.token }));
    } else if (this.press?.isDrag === false && data.wants.click) {
      const { point, hits } = this.hitsUnder(event);
      const object = hits.find(({ shape }) => shape.object !== null)?.shape.object ?? null;
      outbox.post(() => this.viewer.click(object, point));
    }
  }

  letGo() {
    this.press = undefined;
  }

  leave() {
    this.clear();
    this.position.textContent = "";
  }

  /** Wipe the highlight and its tip, and leave only the handles. Returns the glass's pen. */
  clear() {
    this.tip.textContent = "";
    const pen = penFor(this.glass);
    const box = this.press?.box ?? this.viewer.data.handles;
    if (box) drawHandles(pen, box, this.viewer.camera.view, Boolean(this.press?.box));
    return pen;
  }

  /** @param {PointerEvent} event */
  hitsUnder({ offsetX, offsetY }) {
    const { camera, scene, layers } = this.viewer;
    const point = camera.toPicture(offsetX, offsetY);
    return { point, hits: scene ? hitsAt(scene, layers.hidden, point, camera.view) : [] };
  }

  /** @param {PointerEvent} event */
  hover(event) {
    const { camera, data, scene } = this.viewer;
    const { point, hits } = this.hitsUnder(event);
    const pen = this.clear();
    const handle = handleAt(data.handles, camera.view, event);
    this.position.textContent = point.map(Math.floor).join(", ");
    this.glass.style.cursor = handle ? cursorOf(handle) : "";
    if (handle || !scene || !hits.length) return;
    const { shape, item } = hits[0];
    const highlight = highlightOf(shape, item);
    const paths = new Map([[highlight, pathOf(highlight)]]);
    drawShape(pen, { images: scene.images, paths }, highlight, camera.view);
    this.tip.textContent = Array.isArray(shape.hover) ? shape.hover[item] : (shape.hover ?? "");
    const [width, height] = camera.size;
    this.tip.style.left = `${besidePointer(event.offsetX, this.tip.offsetWidth, width)}px`;
    this.tip.style.top = `${besidePointer(event.offsetY, this.tip.offsetHeight, height)}px`;
  }
}

/**
 * A white copy of a shape or, where it has many boxes or points, of one of them.
 * @param {Shape} shape
 * @param {number} item
 * @returns {Shape}
 */
function highlightOf(shape, item) {
  const white = { ...shape, color: "#ffffff", dash: [], width: 2, fill: 0.12 };
  if (white.kind === "boxes") white.boxes = white.boxes.slice(4 * item, 4 * item + 4);
  if (white.kind === "points") white.points = white.points.slice(2 * item, 2 * item + 2);
  return white;
}

/**
 * Where the tip starts along one axis: after the pointer, or before it if it would not fit there.
 * @param {number} pointer
 * @param {number} size The tip's.
 * @param {number} limit The canvas's size.
 */
function besidePointer(pointer, size, limit) {
  const fitsAfter = pointer + TIP_GAP_PX + size <= limit;
  return Math.max(fitsAfter ? pointer + TIP_GAP_PX : pointer - TIP_GAP_PX - size, 0);
}
