// The recipe editor: draws what editor.py describes, and sends edits back one at a time.
// The next edit waits for the answer to the last, so a drag never outruns the picture.

const editors = new WeakMap();
const PATIENCE_MS = 5000;
const REST_MS = 300; // after which the whole page catches up with a slider

const h = (tag, props = {}, ...children) => ({ tag, props, children: children.flat().filter(Boolean) });

// Updates elements in place, so that focus, scroll and half-typed text survive a rerun.
function patch(parent, wanted) {
  wanted.forEach((item, at) => {
    let node = parent.childNodes[at];
    const signature = typeof item === "string" ? "" : [item.tag, item.props.id, Object.keys(item.props)].join();
    if (node?.signature !== signature) {
      const fresh = signature ? document.createElement(item.tag) : document.createTextNode("");
      Object.assign(fresh, { signature, props: {} });
      node ? node.replaceWith(fresh) : parent.append(fresh);
      node = fresh;
    }
    if (!signature) return void (node.data = item);
    patch(node, item.children);
    for (const [name, value] of Object.entries(item.props)) {
      const typing = name === "value" && node.typing && node.props.value === value;
      if (node[name] !== value && !typing) node[name] = value;
    }
    node.props = item.props;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

const button = (text, title, onclick, disabled = false) =>
  h("button", { className: "icon", title, ariaLabel: title, onclick, disabled }, text);

const typed = (tag, props, commit) =>
  h(tag, {
    ...props,
    spellcheck: false,
    oninput: (e) => (e.target.typing = true),
    onchange: (e) => ((e.target.typing = false), commit(e.target.value)),
    onkeydown: (e) => {
      if (e.key !== "Enter") return;
      e.preventDefault();
      e.target.blur();
    },
  });

const select = (label, names, chosen, pick) =>
  h(
    "select",
    { ariaLabel: label, selectedIndex: chosen, onchange: (e) => pick(e.target.selectedIndex) },
    names.map((name) => h("option", {}, String(name))),
  );

const hex = (rgb) =>
  "#" + rgb.map((v) => Math.round(Math.min(Math.max(v, 0), 255)).toString(16).padStart(2, "0")).join("");

// Each kind of control, from its description, its label and the function that takes a new value.
const CONTROLS = {
  none: () => [],
  switch: (c, label, emit) => [
    h("input", { type: "checkbox", ariaLabel: label, checked: c.value, onchange: (e) => emit(e.target.checked) }),
  ],
  text: (c, label, emit) => [typed("input", { className: "wide", ariaLabel: label, value: c.value }, emit)],
  yaml: (c, label, emit) => [
    typed("textarea", { ariaLabel: label, value: c.value }, (yaml) => emit({ yaml, list: c.list ?? false })),
  ],
  choice: (c, label, emit) => [select(label, c.options, c.options.indexOf(c.value), (n) => emit(c.options[n]))],
  number: (c, label, emit) => [
    c.slider &&
      h("input", {
        type: "range",
        ariaLabel: `${label} slider`,
        min: c.slider[0],
        max: c.slider[1],
        step: c.step,
        value: c.value,
        oninput: (e) => emit(Number((e.target.nextSibling.value = e.target.value))),
      }),
    typed("input", { className: "number", inputMode: "decimal", ariaLabel: label, value: String(c.value) }, (yaml) =>
      emit({ yaml, list: false }),
    ),
  ],
  color: (c, label, emit) => [
    h("input", {
      type: "color",
      ariaLabel: `${label} picker`,
      value: hex(c.value),
      oninput: (e) => emit([1, 3, 5].map((at) => parseInt(e.target.value.slice(at, at + 2), 16))),
    }),
    typed("input", { className: "wide", ariaLabel: label, value: c.value.join(", ") }, (yaml) => emit({ yaml, list: true })),
  ],
  ticks: (c, label, emit) =>
    c.options.map((option) =>
      h(
        "label",
        { className: "tick" },
        h("input", {
          type: "checkbox",
          checked: c.value.includes(option),
          onchange: (e) => emit((c.value = e.target.checked ? [...c.value, option] : c.value.filter((v) => v !== option))),
        }),
        String(option),
      ),
    ),
  tuple: (c, label, emit) =>
    c.items.map((item, n) =>
      h("div", { className: "part" }, control(item, `${label} ${n + 1}`, (v) => emit((c.value = c.value.with(n, v))))),
    ),
  union: (c, label, emit) => [
    select(`${label} form`, c.forms.map((form) => form.name), c.chosen, (n) => emit(c.forms[n].value)),
    c.control.kind !== "none" && h("div", { className: "part" }, control(c.control, label, emit)),
  ],
};

const control = (c, label, emit) => CONTROLS[c.kind](c, label, emit);

class Editor {
  constructor(root) {
    this.root = root;
    this.queue = [];
    this.gesture = Date.now();
    root.addEventListener("pointerdown", (e) => {
      this.gesture += 1;
      this.dragging = e.target.type === "range";
    });
    root.onpointerup = root.onpointercancel = () => this.dragging && ((this.dragging = false), this.draw());
    root.addEventListener("input", (e) => (this.sliding = ["range", "color"].includes(e.target.type)), true);
    root.onkeydown = (e) => e.target.type === "range" || (this.gesture += 1);
  }

  receive(data, trigger) {
    Object.assign(this, { data, trigger });
    const scrolled = document.querySelector("[data-testid=stMain]").scrollTop;
    this.root.style.height = `calc(100vh - ${Math.ceil(this.root.getBoundingClientRect().top + scrolled) + 18}px)`;
    const ids = data.sections.flatMap((section) => section.entries.map((entry) => entry.id));
    if (this.opened !== "" && !ids.includes(this.opened)) this.opened = data.open || undefined;
    if (this.sent && this.sent.id === data.answered) this.settle();
    else this.draw();
  }

  send(edit) {
    const last = this.queue.at(-1);
    edit.gesture = edit.op === "set" ? [this.gesture, edit.section, edit.position, edit.name].join() : null;
    edit.sliding = edit.op === "set" && this.sliding;
    if (edit.gesture && last?.gesture === edit.gesture) this.queue.pop();
    this.queue.push(edit);
    if (!this.sent) this.settle();
  }

  settle() {
    clearTimeout(this.timer);
    if (this.sent?.op === "add") this.opened = this.data.added;
    const behind = this.sent?.sliding;
    this.sent = this.queue.shift();
    this.root.dataset.busy = Boolean(this.sent || behind);
    if (!this.sent && behind) this.timer = setTimeout(() => this.send({ op: "catch up" }), REST_MS);
    if (!this.sent) return this.draw();
    this.sent.id = `${Date.now()} ${Math.random()}`;
    this.trigger("edit", this.sent);
    this.timer = setTimeout(() => this.settle(), PATIENCE_MS);
  }

  // Positions mean nothing while an earlier edit may still be shifting them.
  restructure(edit) {
    if (!["add", "move", "remove"].includes(this.sent?.op)) this.send(edit);
  }

  draw() {
    if (this.sent || this.dragging) return;
    const { problem, sections, refused } = this.data;
    const alert = (...children) => h("div", { className: "problem", role: "alert" }, children);
    const refusal = ({ section, position, name, problem }) =>
      alert(
        h("p", {}, problem),
        h("button", { onclick: () => this.send({ op: "discard", section, position, name }) }, `Discard this ${name}`),
      );
    patch(this.root, [
      h("div", { className: "list" }, sections.map((section) => this.section(section))),
      h("div", { className: "problems" }, refused.map(refusal), problem && alert(problem)),
    ]);
  }

  refusedIn({ section, position }) {
    return this.data.refused.filter((own) => own.section === section && own.position === position).map((own) => own.name);
  }

  section({ name, title, entries, types }) {
    const add = h(
      "select",
      {
        className: "add",
        ariaLabel: `Add to ${title}`,
        selectedIndex: 0,
        onchange: (e) => this.restructure({ op: "add", section: name, type: e.target.value }),
      },
      h("option", { disabled: true }, "+ Add"),
      types.map((type) => h("option", { value: type.name, title: type.summary }, type.name)),
    );
    const head = h("header", {}, h("h3", {}, title), types.length > 0 && add);
    return h("section", { id: title }, head, entries.map((entry) => this.entry(entry, entries.length)));
  }

  entry(entry, count) {
    const { id, title, section, position } = entry;
    const place = { section, position };
    const isOpen = this.opened === id;
    const set = (name, value) => this.send({ op: "set", ...place, name, value });
    const move = (to) => () => this.restructure({ op: "move", ...place, to });
    const toggle = () => ((this.opened = isOpen ? "" : id), this.draw());
    const head = h(
      "div",
      { className: "head" },
      entry.enabled !== null && CONTROLS.switch({ value: entry.enabled }, `Run ${title}`, (on) => set("enabled", on))[0],
      h(
        "button",
        { className: "name", ariaLabel: title, ariaExpanded: String(isOpen), title: entry.summary, onclick: toggle },
        h("b", {}, title),
        !isOpen && h("span", {}, entry.brief),
      ),
      position !== null &&
        h(
          "span",
          { className: "tools" },
          button("↑", `Move ${title} up`, move(position - 1), position === 0),
          button("↓", `Move ${title} down`, move(position + 1), position === count - 1),
          button("✕", `Remove ${title}`, () => this.restructure({ op: "remove", ...place })),
        ),
    );
    const className = `entry ${isOpen ? "open" : ""} ${entry.enabled === false ? "off" : ""} ${this.refusedIn(place).length ? "faulty" : ""}`;
    return h("div", { id, className }, head, isOpen && this.body(entry, place, set));
  }

  body({ summary, note, fields }, place, set) {
    const row = (field) => {
      const reset = () => this.send({ op: "reset", ...place, name: field.name });
      const name = h(
        "span",
        { className: "label", title: field.help },
        field.quirk && h("i", {}, field.quirk),
        field.name,
        field.default !== null && button("↺", `Reset ${field.name} to ${field.default}`, reset),
      );
      const inputs = control(field.control, field.name, (value) => set(field.name, value));
      return h(
        "div",
        { id: field.name, className: `field ${field.control.kind} ${this.refusedIn(place).includes(field.name) ? "faulty" : ""}` },
        name,
        h("div", { className: "inputs" }, inputs),
        h("small", {}, field.help),
      );
    };
    const quirks = fields.filter((field) => field.quirk);
    return h(
      "div",
      { className: "body" },
      h("p", {}, summary),
      h("p", { className: "note" }, note),
      fields.filter((field) => !field.quirk).map(row),
      quirks.length > 0 && h("div", { className: "quirks" }, h("h4", {}, "Mistakes of the original code"), quirks.map(row)),
    );
  }
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector("#editor");
  if (!editors.has(root)) editors.set(root, new Editor(root));
  editors.get(root).receive(data, setTriggerValue);
}
