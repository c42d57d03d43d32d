// The recipe editor's controls, one for each kind that editor/controls.py describes.

import { element, halfTyped } from "./dom.js";

/**
 * @typedef {(value: unknown) => void} Emit Takes the parameter's new value.
 * @typedef {Event & { target: HTMLInputElement }} InputEvent
 * @typedef {Event & { target: HTMLSelectElement }} MenuEvent
 */

/**
 * The elements of one control.
 * @param {Control} control
 * @param {string} label Its name for a screen reader.
 * @param {Emit} emit
 * @returns {import("./dom.js").OptionalChild[]}
 */
export function controlElements(control, label, emit) {
  switch (control.kind) {
    case "none":
      return [];
    case "switch":
      return [checkbox(label, control.value, emit)];
    case "text":
      return [textBox("input", { className: "wide", ariaLabel: label }, control.value, emit)];
    case "yaml":
      return [yamlBox("textarea", { ariaLabel: label }, control.value, control.list, emit)];
    case "choice": {
      const { options, value } = control;
      return [menu(label, options, options.indexOf(value), (at) => emit(options[at]))];
    }
    case "number":
      return numberElements(control, label, emit);
    case "color":
      return colorElements(control.value, label, emit);
    case "ticks":
      return control.options.map((option) => tick(control, option, emit));
    case "tuple":
      return control.items.map((_, position) => tupleItem(control, position, label, emit));
    case "union": {
      const { forms, chosen, control: inner } = control;
      const names = forms.map((form) => form.name);
      return [
        menu(`${label} form`, names, chosen, (at) => emit(forms[at].value)),
        inner.kind !== "none" && controlLine(inner, label, emit),
      ];
    }
  }
}

/**
 * @param {string} label
 * @param {boolean} checked
 * @param {(checked: boolean) => void} emit
 */
export function checkbox(label, checked, emit) {
  return element("input", {
    type: "checkbox",
    ariaLabel: label,
    checked,
    onchange: (/** @type {InputEvent} */ event) => emit(event.target.checked),
  });
}

/**
 * A menu of things to add, which shows "+ Add" again after each choice.
 * @param {string} label
 * @param {Section["types"]} types
 * @param {(name: string) => void} add
 */
export function addMenu(label, types, add) {
  // In a closed menu, each arrow or letter counts as a choice. Here they only browse, until Enter.
  let isBrowsing = false;

  /** @param {MenuEvent} event */
  function choose({ target }) {
    const name = target.value;
    target.selectedIndex = 0;
    add(name);
  }

  return element(
    "select",
    {
      className: "add",
      ariaLabel: label,
      onkeydown(/** @type {KeyboardEvent & MenuEvent} */ event) {
        isBrowsing = true;
        setTimeout(() => {
          isBrowsing = false;
        });
        if (event.key !== "Enter" || event.target.selectedIndex === 0) return;
        event.preventDefault();
        choose(event);
      },
      onchange(/** @type {MenuEvent} */ event) {
        if (!isBrowsing) choose(event);
      },
      onblur(/** @type {MenuEvent} */ event) {
        event.target.selectedIndex = 0;
      },
    },
    element("option", { disabled: true, defaultSelected: true }, "+ Add"),
    types.map(({ name, summary }) => element("option", { title: summary }, name)),
  );
}

/**
 * @param {string} label
 * @param {Option[]} options
 * @param {number} selectedIndex
 * @param {(position: number) => void} choose
 */
function menu(label, options, selectedIndex, choose) {
  const onchange = (/** @type {MenuEvent} */ event) => choose(event.target.selectedIndex);
  const items = options.map((option) => element("option", {}, String(option)));
  return element("select", { ariaLabel: label, selectedIndex, onchange }, items);
}

/**
 * A box whose text is committed on Enter or on leaving it. Escape takes the typing back.
 * @param {string} tag
 * @param {Record<string, unknown>} props
 * @param {string} value
 * @param {(text: string, box: HTMLInputElement) => void} commit
 */
function textBox(tag, props, value, commit) {
  /** @param {InputEvent} event */
  function finish({ target }) {
    if (halfTyped.delete(target)) commit(target.value, target);
  }

  return element(tag, {
    ...props,
    value,
    spellcheck: false,
    oninput(/** @type {InputEvent} */ event) {
      halfTyped.add(event.target);
    },
    onblur: finish,
    onkeydown(/** @type {KeyboardEvent & InputEvent} */ event) {
      if (event.key === "Enter") {
        event.preventDefault();
        finish(event);
      } else if (event.key === "Escape") {
        halfTyped.delete(event.target);
        event.target.value = value;
      }
    },
  });
}

/**
 * A box whose text the server reads as YAML. If it is left empty, it gets its value back.
 * @param {string} tag
 * @param {Record<string, unknown>} props
 * @param {string} value
 * @param {boolean} list
 * @param {Emit} emit
 */
function yamlBox(tag, props, value, list, emit) {
  return textBox(tag, props, value, (yaml, box) => {
    if (yaml.trim()) emit({ yaml, list });
    else box.value = value;
  });
}

/**
 * @param {Control & { kind: "number" }} control
 * @param {string} label
 * @param {Emit} emit
 */
function numberElements({ value, step, slider }, label, emit) {
  const props = { className: "number", inputMode: "decimal", ariaLabel: label };
  const box = yamlBox("input", props, String(value), false, emit);
  if (!slider) return [box];
  const range = element("input", {
    type: "range",
    ariaLabel: `${label} slider`,
    min: slider[0],
    max: slider[1],
    step,
    value,
    oninput(/** @type {InputEvent} */ { target }) {
      const boxBeside = /** @type {HTMLInputElement} */ (target.nextSibling);
      boxBeside.value = target.value;
      emit(Number(target.value));
    },
  });
  return [range, box];
}

/**
 * @param {number[]} rgb
 * @param {string} label
 * @param {Emit} emit
 */
function colorElements(rgb, label, emit) {
  const bytes = Uint8ClampedArray.from(rgb);
  const digits = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0"));
  const picker = element("input", {
    type: "color",
    ariaLabel: `${label} picker`,
    value: `#${digits.join("")}`,
    oninput(/** @type {InputEvent} */ { target }) {
      emit([1, 3, 5].map((at) => Number.parseInt(target.value.slice(at, at + 2), 16)));
    },
  });
  const props = { className: "wide", ariaLabel: label };
  return [picker, yamlBox("input", props, rgb.join(", "), true, emit)];
}

// The next two keep their control's value up to date, so that a second change which comes before
// the server's answer builds on the first.

/**
 * @param {Control & { kind: "ticks" }} control
 * @param {Option} option
 * @param {Emit} emit
 */
function tick(control, option, emit) {
  const box = checkbox(String(option), control.value.includes(option), (checked) => {
    const others = control.value.filter((ticked) => ticked !== option);
    control.value = checked ? [...others, option] : others;
    emit(control.value);
  });
  return element("label", { className: "tick" }, box, String(option));
}

/**
 * @param {Control & { kind: "tuple" }} control
 * @param {number} position
 * @param {string} label
 * @param {Emit} emit
 */
function tupleItem(control, position, label, emit) {
  return controlLine(control.items[position], `${label} ${position + 1}`, (value) => {
    control.value = control.value.with(position, value);
    emit(control.value);
  });
}

/**
 * @param {Control} control
 * @param {string} label
 * @param {Emit} emit
 */
function controlLine(control, label, emit) {
  return element("div", { className: "part" }, controlElements(control, label, emit));
}
