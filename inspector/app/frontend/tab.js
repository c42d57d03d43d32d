// What concerns the browser tab as a whole: its Back button, and what it keeps over a reload.

const STORAGE_KEY = "inspector-recipe-history";
const DOUBLE_CLICK_MS = 700;

// Streamlit adds an entry to the browser's history whenever the path or the query changes, which
// one click may do three times, and a drag fifty. Here only the first after an action adds one.
function oneEntryAnAction() {
  let acted = false;
  const watch = (type, isAction) => addEventListener(type, (event) => (acted ||= isAction(event.composedPath()[0], event)), true);
  watch("pointerdown", () => true);
  watch("keydown", () => true);
  watch("click", (_, event) => event.detail === 0); // from a screen reader
  watch("input", (target) => target.matches("select, [type=file]"));
  addEventListener("popstate", () => (acted = false));
  const push = history.pushState.bind(history);
  history.pushState = (...entry) => {
    acted ? push(...entry) : history.replaceState(...entry);
    acted = false;
  };
}

// After Apply, the next suggestion's button may already lie under a double click's second half.
function applyOnce() {
  let last = -Infinity;
  const guard = (event) => {
    if (!event.target.closest?.("[class*=st-key-apply-]")) return;
    if (event.timeStamp - last < DOUBLE_CLICK_MS) event.stopPropagation();
    else last = event.timeStamp;
  };
  addEventListener("click", guard, true);
}

export default function ({ data, setTriggerValue }) {
  if (!window.inspectorTab) {
    window.inspectorTab = true;
    oneEntryAnAction();
    applyOnce();
  }
  const kept = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  const behind = Boolean(kept) && kept.session !== data.session && !data.restored;
  document.documentElement.dataset.restoring = behind;
  if (behind) setTriggerValue("restore", kept.history);
  else sessionStorage.setItem(STORAGE_KEY, JSON.stringify(data));
}
