// The viewer's buttons that switch layers on and off. The choice outlasts a reload.

export class Layers {
  /** @type {Pick<ViewerData, "layers" | "hidden" | "shapes">} */
  data = { layers: [], hidden: [], shapes: [] };

  /**
   * @param {HTMLElement} bar Holds the buttons.
   * @param {string} key The viewer's key.
   * @param {() => void} onSwitch
   */
  constructor(bar, key, onSwitch) {
    this.bar = bar;
    this.storageKey = `inspector-layers-${key}`;
    this.onSwitch = onSwitch;
    /** @type {Record<string, boolean>} Whether each layer that the user has switched is on. */
    this.switched = JSON.parse(sessionStorage.getItem(this.storageKey) ?? "{}");
  }

  /** The layers that are off. */
  get hidden() {
    const isOn = (/** @type {string} */ name) =>
      this.switched[name] ?? !this.data.hidden.includes(name);
    return new Set(this.data.layers.filter((name) => !isOn(name)));
  }

  drawButtons() {
    const focused = [...this.bar.children].findIndex((button) => button.matches(":focus"));
    const buttons = this.data.layers.map((name) => this.button(name));
    this.bar.replaceChildren(...buttons);
    buttons[focused]?.focus();
  }

  /** @param {string} name */
  button(name) {
    const isOn = !this.hidden.has(name);
    const button = document.createElement("button");
    button.textContent = name;
    button.ariaPressed = String(isOn);
    const shapes = this.data.shapes.filter((shape) => shape.layer === name);
    const [color, ...otherColors] = new Set(shapes.map((shape) => shape.color));
    if (color && !otherColors.length) button.style.setProperty("--swatch", color);
    button.onclick = () => {
      this.switched[name] = !isOn;
      sessionStorage.setItem(this.storageKey, JSON.stringify(this.switched));
      this.drawButtons();
      this.onSwitch();
    };
    return button;
  }
}
