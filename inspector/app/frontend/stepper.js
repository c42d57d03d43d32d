// Shows a canvas's neighbour as soon as it is asked for. The server's answer then takes its place.

const ANSWER_MS = 5000; // after which a step counts as lost

class Stepper {
  // `show(data, scenes)` draws. `scenes` promises what was decoded ahead.
  constructor(show, signal) {
    this.show = show;
    const onClick = ({ target }) => {
      const neighbour = neighbours.get(this.confirmed?.slot);
      if (neighbour && target.closest(neighbour.button)) this.anticipate(neighbour.steps);
    };
    document.addEventListener("click", onClick, { signal, capture: true });
    signal.addEventListener("abort", () => clearTimeout(this.timer));
  }

  confirm(data) {
    clearTimeout(this.timer);
    Object.assign(this, { confirmed: data, isAhead: false });
    this.show(data);
  }

  anticipate(steps) {
    const neighbour = neighbours.get(this.confirmed.slot);
    if (this.isAhead || neighbour?.from !== this.confirmed.place || neighbour.steps !== steps) return;
    this.isAhead = true;
    this.timer = setTimeout(() => this.confirm(this.confirmed), ANSWER_MS);
    this.show({ ...this.confirmed, ...neighbour.changes }, neighbour.scenes);
  }
}
