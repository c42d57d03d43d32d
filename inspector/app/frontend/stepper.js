// Shows a canvas's neighbour as soon as it is asked for. The server's answer then takes its place.

/** A step that has no answer after this long counts as lost. */
const ANSWER_MS = 5000;

// Each component gets its own copy of this module, so they share the map through the window.
window.inspectorNeighbours ??= new Map();
/** What ahead.js has decoded, by the key of the canvas. */
export const neighbours = window.inspectorNeighbours;

/** @template {CanvasData} Data */
export class Stepper {
  /** @type {Data | undefined} The latest data from the server. */
  #confirmed;
  #timer = 0;
  #show;
  /** Whether a neighbour stands in for the server's answer. */
  isAhead = false;

  /**
   * @param {(data: Data, decoded?: Promise<Scene[]>) => void} show Draws the canvas.
   * @param {AbortSignal} signal Tells that the canvas is gone.
   */
  constructor(show, signal) {
    this.#show = show;
    const onClick = (/** @type {MouseEvent} */ { target }) => {
      const neighbour = this.#confirmed && neighbours.get(this.#confirmed.slot);
      if (neighbour && target instanceof Element && target.closest(neighbour.button)) {
        this.anticipate(neighbour.steps);
      }
    };
    document.addEventListener("click", onClick, { signal, capture: true });
    signal.addEventListener("abort", () => clearTimeout(this.#timer));
  }

  /** @param {Data} data */
  confirm(data) {
    clearTimeout(this.#timer);
    this.#confirmed = data;
    this.isAhead = false;
    this.#show(data);
  }

  /** @param {number} steps −1 or 1. */
  anticipate(steps) {
    const confirmed = this.#confirmed;
    const neighbour = confirmed && neighbours.get(confirmed.slot);
    if (!neighbour || this.isAhead) return;
    if (neighbour.from !== confirmed.place || neighbour.steps !== steps) return;
    this.isAhead = true;
    this.#timer = setTimeout(() => this.confirm(confirmed), ANSWER_MS);
    this.#show({ ...confirmed, ...neighbour.changes }, neighbour.scenes);
  }
}
