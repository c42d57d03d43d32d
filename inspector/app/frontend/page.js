// What the components need to know of the Streamlit page around them.

/** Controls that use the keyboard themselves. */
const TAKES_KEYS = [
  "input:not([type=checkbox])",
  "textarea",
  "select",
  "[role=slider]",
  "[role=grid]",
  "[role=tab]",
  "[role=dialog]",
  "[role=listbox]",
  "[data-testid=stDataFrame]",
].join();

/** @type {Record<string, number>} */
export const ARROW_STEPS = { ArrowLeft: -1, ArrowRight: 1 };

/**
 * The name of the pressed key, or "" if it is meant for a control or is part of a shortcut.
 * @param {KeyboardEvent} event
 */
export function freeKey(event) {
  const isShortcut = event.altKey || event.ctrlKey || event.metaKey || event.defaultPrevented;
  const isInControl = event
    .composedPath()
    .some((node) => node instanceof Element && node.matches(TAKES_KEYS));
  return isShortcut || isInControl ? "" : event.key;
}

/** A menu keeps the focus after a choice, and would take the keys that are meant for a canvas. */
export function leaveClosedMenu() {
  const focused = document.activeElement;
  const isClosedMenu = focused?.matches("[role=combobox][aria-expanded=false]");
  if (isClosedMenu && focused instanceof HTMLElement) focused.blur();
}

/** Whether the server has finished all that this tab has asked for. */
export function isServerIdle() {
  return document.querySelector("[data-test-script-state=notRunning]") !== null;
}

/**
 * How far below the top of the window an element lies while the page is not scrolled.
 * @param {Element} element
 */
export function distanceFromTop(element) {
  const scrolled = document.querySelector("[data-testid=stMain]")?.scrollTop ?? 0;
  return element.getBoundingClientRect().top + scrolled;
}

/**
 * The part of a component's own HTML that matches a selector.
 * @param {ParentNode} parent
 * @param {string} selector
 */
export function partOf(parent, selector) {
  return /** @type {HTMLElement} */ (parent.querySelector(selector));
}
