// The gallery. Streamlit calls the default export again whenever the data changes.

const galleries = new WeakMap();

class Gallery {
  constructor(root) {
    this.grid = root.querySelector("#grid");
    this.template = root.querySelector("#tile");
    this.scenes = [];
    this.observer = new ResizeObserver(() => this.draw());
    this.observer.observe(this.grid);
    this.stop = new AbortController();
    this.stepper = new Stepper((data, scenes) => this.show(data, scenes), this.stop.signal);
    const onKey = (event) => {
      const step = ARROW_STEPS[freeKey(event)];
      if (!step || !this.data?.wants.step) return;
      this.stepper.anticipate(step);
      this.send("event", { step });
    };
    document.addEventListener("keydown", onKey, { signal: this.stop.signal });
  }

  receive(data, send) {
    this.send = send;
    this.stepper.confirm(data);
  }

  async show(data, decoded) {
    this.latest = data;
    this.grid.dataset.ready = false;
    const earlier = (await decoded) ?? this.scenes;
    const scenes = await Promise.all(data.tiles.map((tile, at) => loadScene(tile, data.files, earlier[at])));
    if (this.latest !== data) return;
    Object.assign(this, { data, scenes });
    this.grid.style.setProperty("--width", `${data.width}px`);
    // Tiles are reused, as one that is replaced under a pressed button would lose the click.
    while (this.grid.children.length > data.tiles.length) this.grid.lastChild.remove();
    data.tiles.forEach((tile, at) => this.fill(this.grid.children[at] ?? this.addTile(), tile, at));
    this.draw();
    this.grid.dataset.ready = true;
  }

  addTile() {
    return this.grid.appendChild(this.template.content.firstElementChild.cloneNode(true));
  }

  fill(node, { picture, caption, note, color }, at) {
    delete node.querySelector("canvas").dataset.size;
    node.querySelector(".caption").textContent = caption;
    node.querySelector(".note").textContent = note;
    node.querySelector(".problem").textContent = picture.problem && "No picture";
    node.querySelector("i").style.background = color;
    node.querySelector("i").hidden = !color;
    node.title = [caption, note, picture.problem].filter(Boolean).join("\n");
    node.disabled = !this.data.wants.click;
    node.setAttribute("aria-current", at === this.data.marked);
    node.onclick = () => this.stepper.isAhead || this.send("event", { click: at });
  }

  draw() {
    this.grid.querySelectorAll("canvas").forEach((canvas, at) => {
      const size = [canvas.clientWidth, canvas.clientHeight];
      if (!size[0] || canvas.dataset.size === String(size)) return;
      canvas.dataset.size = size;
      const view = fittedView(this.data.tiles[at].frame, ...size);
      drawScene(canvas, this.scenes[at], view, { hidden: new Set(this.data.tiles[at].hidden) });
    });
  }

  close() {
    this.observer.disconnect();
    this.stop.abort();
  }
}

export default function ({ data, parentElement: root, setTriggerValue }) {
  if (!galleries.has(root)) galleries.set(root, new Gallery(root));
  galleries.get(root).receive(unpacked(data), setTriggerValue);
  return () => {
    galleries.get(root)?.close();
    galleries.delete(root);
  };
}
