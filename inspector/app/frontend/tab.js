// What concerns the browser tab as a whole: its Back button, clicks that come too soon, and what
// it keeps over a reload.

import { isServerIdle, leaveClosedMenu } from "./page.js";

const STORAGE_KEY = "inspector-recipe-history";

/** After a click on one of these, the next item's button slides under the pointer. */
const SHIFTING_BUTTONS = "[class*=st-key-apply-] button, #editor .tools button";
/** The slowest double click that systems allow takes 900 ms, and a hand drifts a little. */
const DOUBLE_CLICK_MS = 1200;
const DOUBLE_CLICK_PX = 5;

const SETTLE_POLL_MS = 60;

/**
 * Streamlit adds an entry to the browser's history whenever the path or the query changes, which
 * one click may do three times, and a drag fifty. Here only the first after an action adds one.
 */
function addOneEntryPerAction() {
  let hasActed = false;
  /** @type {Record<string, (event: Event) => boolean>} */
  const isAction = {
    pointerdown: () => true,
    keydown: () => true,
    click: (event) => event instanceof MouseEvent && event.detail === 0, // from a screen reader
    input: (event) => closestTo(event, "select, [type=file]") !== null,
  };
  for (const [type, counts] of Object.entries(isAction)) {
    const note = (/** @type {Event} */ event) => {
      if (counts(event)) hasActed = true;
    };
    addEventListener(type, note, true);
  }
  addEventListener("popstate", () => {
    hasActed = false;
  });
  const pushState = history.pushState.bind(history);
  history.pushState = (...entry) => {
    if (hasActed) pushState(...entry);
    else history.replaceState(...entry);
    hasActed = false;
  };
}

/** The second half of a double click would hit an item that the user has never looked at. */
function dropSecondClicks() {
  /** @type {MouseEvent | undefined} */
  let first;
  /** @param {MouseEvent} event */
  function guard(event) {
    if (event.detail === 0 || !closestTo(event, SHIFTING_BUTTONS)) return;
    const isSecondHalf =
      first &&
      event.timeStamp - first.timeStamp < DOUBLE_CLICK_MS &&
      Math.hypot(event.x - first.x, event.y - first.y) < DOUBLE_CLICK_PX;
    if (isSecondHalf) event.stopPropagation();
    else first = event;
  }
  addEventListener("click", guard, true);
}

/**
 * A click that leaves a box also commits its text. A download would still hold the recipe without
 * that edit, and another button could overtake it. Such a click is made again once all is settled.
 */
function holdEarlyClicks() {
  const isEditing = () => document.documentElement.dataset.editing === "true";
  /** @param {MouseEvent} event */
  async function hold(event) {
    const button = closestTo(event, "button, a");
    if (!button || !event.isTrusted || button.closest("#editor")) return;
    if (!isEditing() && !button.closest("[data-testid=stDownloadButton]")) return;
    event.preventDefault();
    event.stopPropagation();
    // Streamlit takes a moment to start a run, and another to draw its result.
    let calmPolls = 0;
    while (calmPolls < 2) {
      await new Promise((resolve) => setTimeout(resolve, SETTLE_POLL_MS));
      calmPolls = isServerIdle() && !isEditing() ? calmPolls + 1 : 0;
    }
    button.click();
  }
  addEventListener("click", hold, true);
}

function leaveMenusAfterClicks() {
  const leave = (/** @type {Event} */ event) => {
    if (closestTo(event, "[role=option]")) setTimeout(leaveClosedMenu, SETTLE_POLL_MS);
  };
  addEventListener("pointerup", leave, true);
}

/**
 * The nearest element around an event's target that matches, also inside a component.
 * @param {Event} event
 * @param {string} selector
 */
function closestTo(event, selector) {
  const [target] = event.composedPath();
  const found = target instanceof Element ? target.closest(selector) : null;
  return found instanceof HTMLElement ? found : null;
}

/** @param {Mount<TabData>} mount */
export default function ({ data, setTriggerValue }) {
  if (!window.inspectorTab) {
    window.inspectorTab = true;
    addOneEntryPerAction();
    dropSecondClicks();
    holdEarlyClicks();
    leaveMenusAfterClicks();
  }
  /** @type {TabData | null} */
  const kept = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "null");
  const isReloaded = kept !== null && kept.session !== data.session && !data.restored;
  document.documentElement.dataset.restoring = String(isReloaded);
  if (isReloaded) setTriggerValue("restore", kept.history);
  else sessionStorage.setItem(STORAGE_KEY, JSON.stringify(data));
}
