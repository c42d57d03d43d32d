// Decodes what a canvas will show next, and leaves it where that canvas's Stepper looks.

import { loadScene, unpacked } from "./payload.js";
import { neighbours } from "./stepper.js";

/** @param {Mount<Uint8Array<ArrayBuffer>>} mount */
export default function ({ data }) {
  /** @type {AheadData} */
  const ahead = unpacked(data);
  const { changes, files } = ahead;
  const parts = "tiles" in changes ? changes.tiles : [changes];
  const scenes = Promise.all(parts.map((part) => loadScene(part, files)));
  neighbours.set(ahead.slot, { ...ahead, changes: { ...changes, files }, scenes });
}
