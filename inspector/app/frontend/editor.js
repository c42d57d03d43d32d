// The recipe editor. It draws what editor/form.py describes, and sends each edit back.

import { addMenu, checkbox, controlElements } from "./controls.js";
import { element, patch } from "./dom.js";
import { Outbox } from "./outbox.js";
import { distanceFromTop, partOf } from "./page.js";

/** While a slider moves, only the picture follows. The whole page catches up after this rest. */
const SLIDER_REST_MS = 300;

/** @typedef {{ op: string, section?: string | null, entry?: string } & Record<string, unknown>} Edit */

/** @type {WeakMap<ShadowRoot, Editor>} */
const editors = new WeakMap();

class Editor {
  outbox = new Outbox(() => this.rest());
  stop = new AbortController();
  /** Counts presses. All the values that one press sets are undone together. */
  gesture = Date.now();
  isPressed = false;
  isSliding = false;
  /** Whether the rest of the page has yet to catch up with a slider. */
  isPageBehind = false;
  restTimer = 0;
  /** @type {string | undefined} The entry that is open, or "" once the user has closed it. */
  opened;

  /**
   * @param {HTMLElement} root
   * @param {EditorData} data
   */
  constructor(root, data) {
    this.root = root;
    this.data = data;
    const options = { capture: true, signal: this.stop.signal };
    root.addEventListener("pointerdown", (event) => this.press(event), options);
    root.addEventListener("keydown", (event) => this.noteKey(event), options);
    root.addEventListener("input", (event) => this.noteInput(event), options);
    addEventListener("pointerup", () => this.release(), options);
    addEventListener("pointercancel", () => this.release(), options);
    addEventListener("resize", () => this.fitHeight(), options);
  }

  /** @param {PointerEvent} event */
  press(event) {
    this.gesture += 1;
    // A redraw would move things under the pointer. A menu never tells of its release, though.
    this.isPressed = !(event.target instanceof HTMLSelectElement);
  }

  release() {
    if (!this.isPressed) return;
    this.isPressed = false;
    setTimeout(() => this.draw());
  }

  /** @param {KeyboardEvent} event */
  noteKey(event) {
    if (!isSlider(event.target)) this.gesture += 1;
  }

  /** @param {Event} event */
  noteInput(event) {
    this.isSliding = isSlider(event.target);
  }

  /**
   * @param {EditorData} data
   * @param {Send} send
   */
  receive(data, send) {
    if (data.added && data.answered !== this.data.answered) this.opened = data.added;
    this.data = data;
    const names = data.sections.flatMap((section) => section.entries.map((entry) => entry.name));
    if (this.opened !== "" && !names.includes(this.opened ?? "")) {
      this.opened = data.open || undefined;
    }
    this.fitHeight();
    this.outbox.receive(data, send);
    this.draw();
  }

  fitHeight() {
    this.root.style.height = `calc(100vh - ${Math.ceil(distanceFromTop(this.root)) + 18}px)`;
  }

  /** @param {Edit} edit */
  send(edit) {
    const isSet = edit.op === "set";
    const gesture = isSet ? [this.gesture, edit.section, edit.entry, edit.name].join() : undefined;
    const sliding = isSet && this.isSliding;
    clearTimeout(this.restTimer);
    this.isPageBehind = sliding;
    this.showBusy(true);
    this.outbox.post(() => ({ ...edit, gesture, sliding }), gesture);
  }

  /** Called when every edit has been answered. */
  rest() {
    if (this.isPageBehind) {
      this.restTimer = setTimeout(() => this.send({ op: "catch up" }), SLIDER_REST_MS);
    } else {
      this.showBusy(false);
    }
    this.draw();
  }

  /**
   * While the editor is busy, tab.js holds back the clicks that would act on an older recipe.
   * @param {boolean} isBusy
   */
  showBusy(isBusy) {
    document.documentElement.dataset.editing = String(isBusy);
  }

  draw() {
    if (this.outbox.isBusy || this.isPressed) return;
    const { problem, sections, refused } = this.data;
    const drawnSections = sections.map((section) => this.section(section));
    const refusals = refused.map((refusal) => this.refusal(refusal));
    patch(this.root, [
      element("div", { className: "list" }, drawnSections),
      element("div", { className: "problems" }, refusals, problem && alertBox(problem)),
    ]);
  }

  /** @param {Refusal} refusal */
  refusal({ section, entry, name, problem }) {
    const onclick = () => this.send({ op: "discard", section, entry, name });
    return alertBox(
      element("p", {}, problem),
      element("button", { onclick }, `Discard this ${name}`),
    );
  }

  /** @param {Section} section */
  section({ name, title, entries, types }) {
    const add = (/** @type {string} */ type) => this.send({ op: "add", section: name, type });
    const menu = types.length > 0 && addMenu(`Add to ${title}`, types, add);
    return element(
      "section",
      { id: title },
      element("header", {}, element("h3", {}, title), menu),
      entries.map((entry) => this.entry(entry, entries.length)),
    );
  }

  /**
   * @param {Entry} entry
   * @param {number} count How many entries its section has.
   */
  entry(entry, count) {
    const isOpen = this.opened === entry.name;
    const className = classNames({
      entry: true,
      open: isOpen,
      branched: entry.depth > 0,
      off: entry.enabled === false,
      faulty: entry.fields.some((field) => field.refused),
    });
    const head = this.head(entry, count, isOpen);
    const style = `--depth: ${entry.depth}`;
    return element("div", { id: entry.name, className, style }, head, isOpen && this.body(entry));
  }

  /**
   * @param {Entry} entry
   * @param {number} count
   * @param {boolean} isOpen
   */
  head({ name, section, position, enabled, summary, brief, branch }, count, isOpen) {
    const send = (/** @type {Edit} */ edit) => this.send({ ...edit, section, entry: name });
    const toggle = () => {
      this.opened = isOpen ? "" : name;
      this.draw();
    };
    const title = element(
      "button",
      {
        className: "name",
        ariaLabel: name,
        ariaExpanded: String(isOpen),
        title: summary,
        onclick: toggle,
      },
      branch !== "" && element("i", {}, `if ${branch}`),
      element("b", {}, name),
      !isOpen && element("span", {}, brief),
    );
    const tools = element(
      "span",
      { className: "tools" },
      iconButton("↑", `Move ${name} up`, () => send({ op: "move", by: -1 }), position === 0),
      iconButton(
        "↓",
        `Move ${name} down`,
        () => send({ op: "move", by: 1 }),
        position === count - 1,
      ),
      iconButton("✕", `Remove ${name}`, () => send({ op: "remove" })),
    );
    const run = (/** @type {boolean} */ value) => send({ op: "set", name: "enabled", value });
    const runBox = enabled !== null && checkbox(`Run ${name}`, enabled, run);
    return element("div", { className: "head" }, runBox, title, position !== null && tools);
  }

  /** @param {Entry} entry */
  body(entry) {
    const row = (/** @type {Field} */ field) => this.field(entry, field);
    const quirks = entry.fields.filter((field) => field.quirk).map(row);
    const quirksTitle = element("h4", {}, "Mistakes of the original code");
    return element(
      "div",
      { className: "body" },
      element("p", {}, entry.summary),
      element("p", { className: "note" }, entry.note),
      entry.fields.filter((field) => !field.quirk).map(row),
      quirks.length > 0 && element("div", { className: "quirks" }, quirksTitle, quirks),
    );
  }

  /**
   * @param {Entry} entry
   * @param {Field} field
   */
  field(entry, { name, help, quirk, control, refused, default: defaultValue }) {
    const target = { section: entry.section, entry: entry.name, name };
    const reset = () => this.send({ op: "reset", ...target });
    const label = element(
      "span",
      { className: "label", title: help },
      quirk && element("i", {}, quirk),
      name,
      defaultValue !== null && iconButton("↺", `Reset ${name} to ${defaultValue}`, reset),
    );
    const inputs = controlElements(control, name, (value) =>
      this.send({ op: "set", ...target, value }),
    );
    return element(
      "div",
      { id: name, className: classNames({ field: true, [control.kind]: true, faulty: refused }) },
      label,
      element("div", { className: "inputs" }, inputs),
      element("small", {}, help),
    );
  }

  close() {
    clearTimeout(this.restTimer);
    this.stop.abort();
    this.outbox.close();
    this.showBusy(false);
  }
}

/** @param {EventTarget | null} target */
function isSlider(target) {
  return target instanceof HTMLInputElement && ["range", "color"].includes(target.type);
}

/** @param {Record<string, boolean>} classes Whether each one applies. */
function classNames(classes) {
  return Object.keys(classes)
    .filter((name) => classes[name])
    .join(" ");
}

/**
 * @param {string} icon
 * @param {string} title
 * @param {() => void} onclick
 */
function iconButton(icon, title, onclick, disabled = false) {
  return element("button", { className: "icon", title, ariaLabel: title, onclick, disabled }, icon);
}

/** @param {...import("./dom.js").Child} children */
function alertBox(...children) {
  return element("div", { className: "problem", role: "alert" }, children);
}

/** @param {Mount<EditorData>} mount */
export default function ({ data, parentElement, setTriggerValue }) {
  const editor = editors.get(parentElement) ?? new Editor(partOf(parentElement, "#editor"), data);
  editors.set(parentElement, editor);
  editor.receive(data, setTriggerValue);
  return () => {
    editor.close();
    editors.delete(parentElement);
  };
}
