// The viewer. Streamlit calls the default export again whenever the data changes.

const MIN_STAGE = 240; // px of picture, however many lines the layers take
const SYNC = "inspector-viewer-sync";
const PAN_PX = 60;
const PANS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const viewers = new WeakMap();
const open = (window.inspectorViewers ??= new Set());

class Viewer {
  constructor(root, key) {
    for (const node of root.querySelectorAll("[id]")) this[node.id] = node;
    this.camera = new Camera(this.picture);
    this.storageKey = `inspector-layers-${key}`;
    this.switched = JSON.parse(sessionStorage.getItem(this.storageKey) ?? "{}");
    this.stop = new AbortController();
    this.stepper = new Stepper((data, scenes) => this.show(data, scenes), this.stop.signal);
    this.observer = new ResizeObserver(() => this.fitHeight() || this.redraw());
    this.observer.observe(this.stage);
    this.listen();
    open.add(this);
  }

  get hidden() {
    return new Set(this.data.layers.filter((name) => !(this.switched[name] ?? !this.data.hidden.includes(name))));
  }

  receive(data, trigger, remember) {
    Object.assign(this, { trigger, remember });
    this.stepper.confirm(data);
    if (this.early?.view === data.view) trigger("event", { key: this.early.key, token: data.token });
    this.early = null;
  }

  // While a neighbour stands in, the server would take a click or a key for the picture before it.
  send(name, event) {
    if ("step" in event) this.stepper.anticipate(event.step);
    else if (this.stepper.isAhead && !event.escape) {
      // A quick reviewer's key counts once the server has come to the case that it was meant for.
      if (event.key && this.data.advancing.length) this.early ??= { key: event.key, view: this.data.view };
      return;
    } else if (this.data.advancing.includes(event.key)) this.stepper.anticipate(1);
    this.trigger(name, event);
  }

  async show(data, decoded) {
    this.latest = data;
    this.frame.dataset.ready = false;
    this.fitHeight();
    const scene = await loadScene(data, data.files, decoded ? (await decoded)[0] : this.scene);
    if (this.latest !== data) return;
    const isNew = this.data?.view !== data.view;
    if (isNew) this.camera.reset();
    Object.assign(this, { scene, data });
    this.camera.window = data.picture.window;
    this.title.textContent = data.title;
    this.problem.textContent = data.picture.problem;
    this.closer.hidden = !data.shapes.some((shape) => data.selected !== null && shape.object === data.selected);
    this.listLayers();
    this.fitHeight();
    if (isNew && data.focus) this.camera.view = fittedView(data.focus, ...this.camera.size);
    this.draw();
    this.frame.dataset.view = data.view;
    this.frame.dataset.selected = data.selected ?? "";
    this.frame.dataset.ready = true;
  }

  // Viewers side by side get bars of one height, and so their pictures get one zoom.
  levelBars() {
    const bars = [...open].filter((other) => other === this || (this.latest.group && other.latest?.group === this.latest.group)).map((viewer) => viewer.bar);
    for (const bar of bars) bar.style.minHeight = "";
    const height = Math.max(...bars.map((bar) => bar.offsetHeight));
    for (const bar of bars) bar.style.minHeight = `${height}px`;
  }

  fitHeight() {
    if (!this.latest) return false;
    this.levelBars();
    const scrolled = document.querySelector("[data-testid=stMain]")?.scrollTop ?? 0;
    const free = innerHeight - this.frame.getBoundingClientRect().top - scrolled - this.latest.leave - 16;
    const height = `${Math.floor(this.latest.height ?? Math.max(free, MIN_STAGE + this.bar.offsetHeight))}px`;
    if (this.frame.style.height === height) return false;
    this.frame.style.height = height;
    this.redraw();
    return true;
  }

  listLayers() {
    const hidden = this.hidden;
    const focused = [...this.layers.children].findIndex((button) => button.matches(":focus"));
    this.layers.replaceChildren(
      ...this.data.layers.map((name) => {
        const button = Object.assign(document.createElement("button"), { textContent: name });
        button.setAttribute("aria-pressed", !hidden.has(name));
        const colors = new Set(this.data.shapes.filter((shape) => shape.layer === name).map((shape) => shape.color));
        if (colors.size === 1 && !colors.has(null)) button.style.setProperty("--swatch", [...colors][0]);
        button.onclick = () => {
          this.switched[name] = hidden.has(name);
          sessionStorage.setItem(this.storageKey, JSON.stringify(this.switched));
          this.listLayers();
          this.moved();
        };
        return button;
      }),
    );
    this.layers.children[focused]?.focus();
  }

  redraw() {
    this.pending ??= requestAnimationFrame(() => {
      this.pending = null;
      if (this.scene) this.draw();
    });
  }

  draw() {
    const view = this.camera.view;
    drawScene(this.picture, this.scene, view, { hidden: this.hidden, selected: this.data.selected });
    this.clearHover();
    this.scale.textContent = `${Math.round(view.k * 100)}%`;
    this.frame.dataset.camera = JSON.stringify(view);
    clearTimeout(this.resting);
    this.resting = setTimeout(() => this.askForDetail(), 250);
  }

  // A large photo comes reduced. Once the view rests closer than that copy is sharp, fetch the part.
  askForDetail() {
    const [width, height] = this.camera.size;
    const needed = this.camera.view.k * devicePixelRatio;
    if (this.data.picture.scale >= Math.min(needed / 1.2, 1) || this.camera.pose.zoom <= 1) return;
    const window = [...this.camera.toPicture(0, 0), ...this.camera.toPicture(width, height)].map(Math.round);
    const wish = { view: this.data.view, window, side: Math.round(Math.max(width, height) * devicePixelRatio) };
    if (JSON.stringify(wish) !== JSON.stringify(this.wish)) this.remember("zoomed", (this.wish = wish));
  }

  moved() {
    this.redraw();
    const detail = { sender: this, group: this.data?.group, pose: this.camera.pose, switched: this.switched };
    if (detail.group) dispatchEvent(new CustomEvent(SYNC, { detail }));
  }

  hitsAt({ offsetX, offsetY }) {
    const [x, y] = this.camera.toPicture(offsetX, offsetY);
    return { x, y, hits: hitsAt(this.scene, this.hidden, x, y, this.camera.view.k) };
  }

  clearHover() {
    this.tip.textContent = "";
    const pen = penFor(this.glass);
    const box = this.press?.box ?? this.data.handles;
    if (box) drawHandles(pen, box, this.camera.view, Boolean(this.press?.box));
    return pen;
  }

  hover(event) {
    const { x, y, hits } = this.hitsAt(event);
    const pen = this.clearHover();
    this.position.textContent = `${Math.floor(x)}, ${Math.floor(y)}`;
    const handle = handleAt(this.data.handles, this.camera.view, event);
    this.glass.style.cursor = handle ? cursorOf(handle) : "";
    if (handle || !hits.length) return;
    const { shape, item } = hits[0];
    const one = { ...shape, color: "#ffffff", dash: [], width: 2, fill: 0.12 };
    if (shape.boxes) one.boxes = shape.boxes.slice(4 * item, 4 * item + 4);
    if (shape.points) one.points = shape.points.slice(2 * item, 2 * item + 2);
    drawShape(pen, { images: this.scene.images, paths: new Map([[one, pathOf(one)]]) }, one, this.camera.view, {});
    this.tip.textContent = Array.isArray(shape.hover) ? shape.hover[item] : shape.hover;
    const [width, height] = this.camera.size;
    const beside = (at, size, limit) => Math.max(at + 14 + size > limit ? at - 14 - size : at + 14, 0);
    this.tip.style.left = `${beside(event.offsetX, this.tip.offsetWidth, width)}px`;
    this.tip.style.top = `${beside(event.offsetY, this.tip.offsetHeight, height)}px`;
  }

  click(event) {
    const { x, y, hits } = this.hitsAt(event);
    const object = hits.find(({ shape }) => shape.object !== null)?.shape.object ?? null;
    if (this.data.wants.click) this.send("event", { click: [object, x, y] });
  }

  // As a click on the middle of the next or the previous object.
  selectNext(steps) {
    const shapes = this.scene.shapes.filter((shape) => shape.object !== null && shape.kind !== "text");
    const rows = [...new Set(shapes.map((shape) => shape.object))].sort((a, b) => a - b);
    const at = rows.indexOf(this.data.selected);
    const row = rows.at((at < 0 ? Math.min(steps, 0) : at + steps) % rows.length);
    if (row === undefined || !this.data.wants.click) return;
    const [x1, y1, x2, y2] = extentOf(shapes.find((shape) => shape.object === row));
    this.send("event", { click: [row, (x1 + x2) / 2, (y1 + y2) / 2] });
  }

  frameSelected() {
    const own = this.scene.shapes.filter((shape) => this.data.selected !== null && shape.object === this.data.selected);
    if (own.length) this.camera.frame(around(own.flatMap(extentOf).filter(Number.isFinite)));
  }

  listen() {
    const on = (target, type, handle) =>
      target.addEventListener(type, (event) => this.scene && handle(event), { signal: this.stop.signal, passive: false });
    const move = (action) => (event) => {
      action(event);
      this.moved();
    };
    const moves = {
      "+": move(() => this.camera.zoomBy(1.5)),
      "-": move(() => this.camera.zoomBy(1 / 1.5)),
      0: move(() => this.camera.reset()),
      z: move(() => this.frameSelected()),
    };
    on(this.larger, "click", moves["+"]);
    on(this.smaller, "click", moves["-"]);
    on(this.whole, "click", moves[0]);
    on(this.closer, "click", moves.z);
    on(this.glass, "wheel", move((event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.camera.zoomBy(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), [event.offsetX, event.offsetY]);
    }));
    on(this.glass, "pointerdown", (event) => {
      if (event.button) return;
      this.glass.setPointerCapture(event.pointerId);
      this.press = { x: event.clientX, y: event.clientY, dragged: false };
      this.press.handle = handleAt(this.data.handles, this.camera.view, event);
    });
    on(this.glass, "pointermove", (event) => {
      if (!this.press) return this.hover(event);
      const [dx, dy] = [event.clientX - this.press.x, event.clientY - this.press.y];
      if (!this.press.dragged && Math.hypot(dx, dy) < 4) return;
      Object.assign(this.press, { x: event.clientX, y: event.clientY, dragged: true });
      if (this.press.handle) {
        this.press.box = dragged(this.data.handles, this.press.handle, this.camera.toPicture(event.offsetX, event.offsetY));
        return this.clearHover();
      }
      this.camera.panBy(dx, dy);
      this.moved();
    });
    on(this.glass, "pointerup", (event) => {
      if (this.press?.box) this.send("event", { box: this.press.box, token: this.data.token });
      else if (this.press?.dragged === false) this.click(event);
    });
    on(this.glass, "lostpointercapture", () => (this.press = null));
    on(this.glass, "pointerleave", () => {
      this.clearHover();
      this.position.textContent = "";
    });
    on(window, "resize", () => this.fitHeight());
    on(window, SYNC, ({ detail: { sender, group, pose, switched } }) => {
      if (sender === this || group !== this.data.group) return;
      this.camera.pose = pose;
      Object.assign(this.switched, switched);
      this.listLayers();
      this.redraw();
    });
    on(document, "keydown", (event) => {
      const key = freeKey(event);
      if (this.data.group && !this.data.wants.step) return; // its partner takes the keys, and tells it
      if (event.shiftKey && key in PANS) move(() => this.camera.panBy(...PANS[key].map((way) => way * PAN_PX)))();
      // A key that is held down would decide cases that nobody has looked at.
      else if (this.data.keys.includes(key?.toLowerCase())) event.repeat || this.send("event", { key: key.toLowerCase(), token: this.data.token });
      else if (key === "n" || key === "p") this.selectNext(key === "n" ? 1 : -1);
      else if (key in ARROW_STEPS && this.data.wants.step) this.send("event", { step: ARROW_STEPS[key] });
      else if (key === "Escape" && this.data.wants.escape) this.send("event", { escape: true });
      else moves[key === "=" ? "+" : key]?.();
    });
  }

  close() {
    open.delete(this);
    this.stop.abort();
    this.observer.disconnect();
    clearTimeout(this.resting);
  }
}

export default function ({ data, key, parentElement: root, setTriggerValue, setStateValue }) {
  if (!viewers.has(root)) viewers.set(root, new Viewer(root, key));
  viewers.get(root).receive(unpacked(data), setTriggerValue, setStateValue);
  return () => {
    viewers.get(root)?.close();
    viewers.delete(root);
  };
}
