// The gallery: a grid of tiles, each a picture under its shapes.

import { fittedView } from "./camera.js";
import { Outbox } from "./outbox.js";
import { ARROW_STEPS, freeKey, partOf } from "./page.js";
import { loadScene, unpacked } from "./payload.js";
import { drawScene } from "./scene.js";
import { Stepper } from "./stepper.js";

/** @type {WeakMap<ShadowRoot, Gallery>} */
const galleries = new WeakMap();

class Gallery {
  stop = new AbortController();
  outbox = new Outbox();
  observer = new ResizeObserver(() => this.draw());
  /** @type {Stepper<GalleryData>} */
  stepper = new Stepper((data, decoded) => this.show(data, decoded), this.stop.signal);
  /** @type {Scene[]} */
  scenes = [];
  /** @type {GalleryData | undefined} What is drawn. */
  data;
  /** @type {GalleryData | undefined} What will be drawn, once it is decoded. */
  latest;
  /** @type {Send} */
  send = () => {};

  /** @param {ShadowRoot} root */
  constructor(root) {
    this.grid = partOf(root, "#grid");
    this.template = /** @type {HTMLTemplateElement} */ (partOf(root, "#tile"));
    this.observer.observe(this.grid);
    document.addEventListener("keydown", (event) => this.onKey(event), {
      signal: this.stop.signal,
    });
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const step = ARROW_STEPS[freeKey(event)];
    if (!step || !this.data?.wants.step || (event.repeat && this.outbox.isBusy)) return;
    this.outbox.post(() => {
      this.stepper.anticipate(step);
      return { step };
    });
  }

  /**
   * @param {GalleryData} data
   * @param {Send} send
   */
  receive(data, send) {
    this.send = send;
    this.stepper.confirm(data);
  }

  /**
   * @param {GalleryData} data
   * @param {Promise<Scene[]>} [decoded]
   */
  async show(data, decoded) {
    this.latest = data;
    this.grid.dataset.ready = "false";
    const earlier = (await decoded) ?? this.scenes;
    const loading = data.tiles.map((tile, at) => loadScene(tile, data.files, earlier[at]));
    const scenes = await Promise.all(loading);
    if (this.latest !== data) return;
    Object.assign(this, { data, scenes });
    this.grid.style.setProperty("--width", data.columns ? "0px" : `${data.width}px`);
    this.grid.style.setProperty("--columns", String(data.columns ?? "auto-fill"));
    // Tiles are reused, as one that is replaced under a pressed button would lose the click.
    for (const surplus of [...this.grid.children].slice(data.tiles.length)) surplus.remove();
    while (this.grid.children.length < data.tiles.length) {
      this.grid.append(this.template.content.cloneNode(true));
    }
    for (const position of data.tiles.keys()) this.label(position, data);
    this.draw();
    this.outbox.receive(data, this.send);
    this.grid.dataset.ready = String(!this.outbox.isBusy);
  }

  /**
   * Give a tile its texts and its click.
   * @param {number} position
   * @param {GalleryData} data
   */
  label(position, { tiles, wants, marked }) {
    const button = /** @type {HTMLButtonElement} */ (this.grid.children[position]);
    const { picture, caption, note, color } = tiles[position];
    delete partOf(button, "canvas").dataset.size;
    partOf(button, ".caption").textContent = caption;
    partOf(button, ".note").textContent = note;
    partOf(button, ".problem").textContent = picture.problem ? "No picture" : "";
    partOf(button, "i").style.background = color;
    partOf(button, "i").hidden = !color;
    button.title = [caption, note, picture.problem].filter(Boolean).join("\n");
    button.disabled = !wants.click;
    button.ariaCurrent = String(position === marked);
    button.onclick = (event) => {
      if (event.detail < 2) this.outbox.post(() => ({ click: position }));
    };
  }

  draw() {
    for (const [at, canvas] of this.grid.querySelectorAll("canvas").entries()) {
      const size = [canvas.clientWidth, canvas.clientHeight];
      if (!this.data || !size[0] || canvas.dataset.size === String(size)) continue;
      canvas.dataset.size = String(size);
      const { frame, hidden } = this.data.tiles[at];
      drawScene(canvas, this.scenes[at], fittedView(frame, size), new Set(hidden));
    }
  }

  close() {
    this.observer.disconnect();
    this.outbox.close();
    this.stop.abort();
  }
}

/** @param {Mount<Uint8Array<ArrayBuffer>>} mount */
export default function ({ data, parentElement, setTriggerValue }) {
  const gallery = galleries.get(parentElement) ?? new Gallery(parentElement);
  galleries.set(parentElement, gallery);
  gallery.receive(unpacked(data), setTriggerValue);
  return () => {
    gallery.close();
    galleries.delete(parentElement);
  };
}
