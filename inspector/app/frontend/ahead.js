// Decodes what a canvas will show next, and leaves it where that canvas's Stepper looks.

export default function ({ data }) {
  const { changes, files, ...neighbour } = unpacked(data);
  const scenes = Promise.all((changes.tiles ?? [changes]).map((part) => loadScene(part, files)));
  neighbours.set(neighbour.slot, { ...neighbour, changes: { ...changes, files }, scenes });
}
