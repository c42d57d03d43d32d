// The viewer: one picture under its shapes, with zoom, layers and keys.

import { Camera, fittedView } from "./camera.js";
import { Layers } from "./layers.js";
import { Outbox } from "./outbox.js";
import { ARROW_STEPS, distanceFromTop, freeKey, leaveClosedMenu, partOf } from "./page.js";
import { loadScene, unpacked } from "./payload.js";
import { boxAround, extentOf } from "./picking.js";
import { Pointer } from "./pointer.js";
import { drawScene } from "./scene.js";
import { Stepper } from "./stepper.js";

/** The picture's least height, however many lines the layers' buttons take. */
const MIN_STAGE_PX = 240;
const PAN_PX = 60;
const ZOOM_STEP = 1.5;
/** How long the view has to rest before a sharper picture is asked for. */
const DETAIL_REST_MS = 250;
/** The event by which viewers of one group share their zoom and layers. */
const SYNC_EVENT = "inspector-viewer-sync";

/** @type {Record<string, [number, number]>} */
const PANS = {
  ArrowLeft: [PAN_PX, 0],
  ArrowRight: [-PAN_PX, 0],
  ArrowUp: [0, PAN_PX],
  ArrowDown: [0, -PAN_PX],
};

/** @type {WeakMap<ShadowRoot, Viewer>} */
const viewers = new WeakMap();
// Each viewer gets its own copy of this module, so they find each other through the window.
window.inspectorViewers ??= new Set();
const viewersOnPage = window.inspectorViewers;

export class Viewer {
  stop = new AbortController();
  outbox = new Outbox();
  observer = new ResizeObserver(() => this.resized());
  /** @type {Stepper<ViewerData>} */
  stepper = new Stepper((data, decoded) => this.show(data, decoded), this.stop.signal);
  /** @type {Scene | undefined} */
  scene;
  /** @type {Send} */
  send = () => {};
  /** @type {Send} */
  setState = () => {};
  animationFrame = 0;
  detailTimer = 0;
  lastDetailRequest = "";

  /**
   * @param {ShadowRoot} root
   * @param {string} key
   * @param {ViewerData} data
   */
  constructor(root, key, data) {
    this.root = root;
    /** What is drawn. */
    this.data = data;
    /** What will be drawn, once it is decoded. */
    this.latest = data;
    this.highlighted = data.selected;
    this.frame = partOf(root, "#frame");
    this.bar = partOf(root, "#bar");
    this.canvas = /** @type {HTMLCanvasElement} */ (partOf(root, "#picture"));
    this.camera = new Camera(this.canvas);
    this.layers = new Layers(partOf(root, "#layers"), key, () => this.moved());
    this.pointer = new Pointer(root, this);
    this.observer.observe(partOf(root, "#stage"));
    const options = { signal: this.stop.signal };
    const buttons = { "#larger": "+", "#smaller": "-", "#whole": "0", "#closer": "z" };
    for (const [selector, zoomKey] of Object.entries(buttons)) {
      partOf(root, selector).addEventListener("click", () => this.zoom(zoomKey), options);
    }
    addEventListener("resize", () => this.fitHeight(), options);
    addEventListener(SYNC_EVENT, (event) => this.follow(event), options);
    document.addEventListener("keydown", (event) => this.onKey(event), options);
    viewersOnPage.add(this);
  }

  get group() {
    return this.latest.group;
  }

  /**
   * @param {ViewerData} data
   * @param {Send} send
   * @param {Send} setState
   */
  receive(data, send, setState) {
    Object.assign(this, { send, setState });
    this.stepper.confirm(data);
  }

  /**
   * @param {ViewerData} data
   * @param {Promise<Scene[]>} [decoded]
   */
  async show(data, decoded) {
    this.latest = data;
    this.frame.dataset.ready = "false";
    this.fitHeight();
    const earlier = decoded ? (await decoded)[0] : this.scene;
    const scene = await loadScene(data, data.files, earlier);
    if (this.latest !== data) return;
    const isNewView = !this.scene || this.data.view !== data.view;
    if (data.token !== this.data.token) leaveClosedMenu();
    Object.assign(this, { scene, data, highlighted: data.selected });
    partOf(this.root, "#title").textContent = data.title;
    partOf(this.root, "#problem").textContent = data.picture.problem;
    partOf(this.root, "#closer").hidden = this.selectedShapes().length === 0;
    this.layers.data = data;
    this.layers.drawButtons();
    this.fitHeight();
    this.camera.window = data.picture.window;
    if (isNewView) this.camera.reset();
    if (isNewView && data.focus) this.camera.view = fittedView(data.focus, this.camera.size);
    this.draw();
    Object.assign(this.frame.dataset, { view: data.view, selected: data.selected ?? "" });
    this.outbox.receive(data, this.send);
    this.frame.dataset.ready = String(!this.outbox.isBusy);
  }

  resized() {
    this.fitHeight();
    this.redraw();
  }

  /** Reach down to the bottom of the window, unless the page has set a height. */
  fitHeight() {
    this.levelBars();
    const free = innerHeight - distanceFromTop(this.frame) - this.latest.leave - 16;
    const height = this.latest.height ?? Math.max(free, MIN_STAGE_PX + this.bar.offsetHeight);
    this.frame.style.height = `${Math.floor(height)}px`;
  }

  /** Viewers side by side get bars of one height, and so their pictures get one zoom. */
  levelBars() {
    const partners = [...viewersOnPage].filter(({ group }) => group && group === this.group);
    for (const { bar } of partners) bar.style.minHeight = "";
    const height = Math.max(...partners.map(({ bar }) => bar.offsetHeight));
    for (const { bar } of partners) bar.style.minHeight = `${height}px`;
  }

  redraw() {
    cancelAnimationFrame(this.animationFrame);
    this.animationFrame = requestAnimationFrame(() => this.draw());
  }

  draw() {
    if (!this.scene) return;
    const view = this.camera.view;
    drawScene(this.canvas, this.scene, view, this.layers.hidden, this.highlighted);
    this.pointer.clear();
    partOf(this.root, "#scale").textContent = `${Math.round(view.k * 100)}%`;
    this.frame.dataset.camera = JSON.stringify(view);
    clearTimeout(this.detailTimer);
    this.detailTimer = setTimeout(() => this.askForDetail(), DETAIL_REST_MS);
  }

  /** A large photo comes reduced. Fetch the part in view, if that copy is too coarse for it. */
  askForDetail() {
    const { camera, data } = this;
    const neededScale = Math.min((camera.view.k * devicePixelRatio) / 1.2, 1);
    if (data.picture.scale >= neededScale || camera.pose.zoom <= 1) return;
    const [width, height] = camera.size;
    const request = {
      view: data.view,
      window: [...camera.toPicture(0, 0), ...camera.toPicture(width, height)].map(Math.round),
      side: Math.round(Math.max(width, height) * devicePixelRatio),
    };
    if (JSON.stringify(request) === this.lastDetailRequest) return;
    this.lastDetailRequest = JSON.stringify(request);
    this.setState("zoomed", request);
  }

  /** Show a change of zoom, pan or layers, here and in the viewers of the same group. */
  moved() {
    this.redraw();
    if (this.group) dispatchEvent(new CustomEvent(SYNC_EVENT, { detail: this }));
  }

  /** @param {Event} event */
  follow(event) {
    const leader = /** @type {CustomEvent<Viewer>} */ (event).detail;
    if (leader === this || leader.group !== this.group) return;
    this.camera.pose = leader.camera.pose;
    Object.assign(this.layers.switched, leader.layers.switched);
    this.layers.drawButtons();
    this.redraw();
  }

  /** @param {string} key One of +, =, -, 0 and z. */
  zoom(key) {
    if (key === "0") this.camera.reset();
    else if (key === "z") this.frameSelected();
    else this.camera.zoomBy(key === "-" ? 1 / ZOOM_STEP : ZOOM_STEP);
    this.moved();
  }

  selectedShapes() {
    const { shapes, selected } = this.data;
    return selected === null ? [] : shapes.filter((shape) => shape.object === selected);
  }

  frameSelected() {
    const corners = this.selectedShapes().flatMap(extentOf).filter(Number.isFinite);
    if (corners.length) this.camera.frame(boxAround(corners));
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const key = freeKey(event);
    // Of two viewers side by side, the one that steps takes the keys and tells the other.
    if (!this.scene || !key || (this.group && !this.data.wants.step)) return;
    if (event.shiftKey && key in PANS) {
      this.camera.panBy(...PANS[key]);
      this.moved();
    } else if (["+", "=", "-", "0", "z"].includes(key)) {
      this.zoom(key);
    } else if (!event.repeat || (!this.outbox.isBusy && !this.isDecision(key))) {
      // A key that is held down must neither pile up nor decide cases that nobody has looked at.
      this.outbox.post(() => this.eventFor(key));
    }
  }

  /** @param {string} key */
  isDecision(key) {
    return this.data.keys.includes(key.toLowerCase());
  }

  /**
   * What a key asks of the server. Keys that are typed ahead wait their turn in the outbox, so
   * each acts on what the keys before it have led to.
   * @param {string} key
   */
  eventFor(key) {
    const { token, wants, advancing } = this.data;
    const letter = key.toLowerCase();
    if (this.isDecision(key)) {
      if (advancing.includes(letter)) this.stepper.anticipate(1);
      return { key: letter, token };
    }
    if (key in ARROW_STEPS && wants.step) {
      this.stepper.anticipate(ARROW_STEPS[key]);
      return { step: ARROW_STEPS[key] };
    }
    if (key === "Escape" && wants.escape) return { escape: true };
    if (letter === "n" && wants.click) return this.clickOnNext(1);
    if (letter === "p" && wants.click) return this.clickOnNext(-1);
    return undefined;
  }

  /**
   * The event of a click on the middle of the next or the previous object.
   * @param {number} steps −1 or 1.
   */
  clickOnNext(steps) {
    const shapes = this.data.shapes.filter((shape) => shape.kind !== "text");
    const rows = [...new Set(shapes.flatMap((shape) => shape.object ?? []))].sort((a, b) => a - b);
    const position = rows.indexOf(this.data.selected ?? -1);
    const row = rows.at((position < 0 ? Math.min(steps, 0) : position + steps) % rows.length);
    const shape = shapes.find((shape) => shape.object === row);
    if (!shape) return undefined;
    const [x1, y1, x2, y2] = extentOf(shape);
    return this.click(shape.object, [(x1 + x2) / 2, (y1 + y2) / 2]);
  }

  /**
   * The event of a click. Its object is highlighted at once, ahead of the server's answer.
   * @param {number | null} object
   * @param {number[]} point
   */
  click(object, point) {
    this.highlighted = object;
    this.redraw();
    return { click: [object, ...point] };
  }

  close() {
    viewersOnPage.delete(this);
    this.stop.abort();
    this.outbox.close();
    this.observer.disconnect();
    clearTimeout(this.detailTimer);
  }
}

/** @param {Mount<Uint8Array<ArrayBuffer>>} mount */
export default function ({ data: bytes, key, parentElement, setTriggerValue, setStateValue }) {
  const data = unpacked(bytes);
  const viewer = viewers.get(parentElement) ?? new Viewer(parentElement, key, data);
  viewers.set(parentElement, viewer);
  viewer.receive(data, setTriggerValue, setStateValue);
  return () => {
    viewer.close();
    viewers.delete(parentElement);
  };
}
