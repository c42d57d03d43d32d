// What the server sends to each component. The Python that writes it is named beside each part.

/** The argument of a component's default export, which Streamlit calls whenever `data` changes. */
interface Mount<Data> {
  data: Data;
  key: string;
  parentElement: ShadowRoot;
  setTriggerValue: Send;
  setStateValue: Send;
}

type Send = (name: string, value: unknown) => void;

/** `answered` is the id of the last event that the server has handled: widgets/components.py. */
interface Answer {
  answered: string;
}

interface Window {
  inspectorNeighbours?: Map<string, Neighbour>;
  inspectorViewers?: Set<{ group: string; bar: HTMLElement }>;
  inspectorTab?: boolean;
}

// Pictures and shapes: widgets/components.py.

/** x1, y1, x2, y2 in the picture's pixels. */
type Box = number[];

/** A view puts the picture's point p at k·p + (x, y) on the canvas. */
interface View {
  k: number;
  x: number;
  y: number;
}

interface Picture {
  window: Box;
  file: string | null;
  problem: string;
  /** The file's pixels for each of the original's. It is below 1 in a reduced copy. */
  scale: number;
}

interface Style {
  color: string;
  width: number;
  dash: number[];
  fill: number;
  marker: string;
  radius: number;
}

interface ShapeBase {
  layer: string;
  /** The row of the object that the shape belongs to. */
  object: number | null;
  /** One text for the whole shape, or one for each of its boxes or points. */
  hover?: string | string[];
}

// Coordinates come as flat lists: x, y, x, y and so on.
type Boxes = ShapeBase & Style & { kind: "boxes"; boxes: number[] };
type Points = ShapeBase & Style & { kind: "points"; points: number[]; numbered: boolean };
type Polyline = ShapeBase &
  Style & { kind: "polyline"; rings: number[][]; closed: boolean; numbered: boolean };
type Raster = ShapeBase & { kind: "raster"; window: Box; file: string; color: string | null };
type Tag = ShapeBase & {
  kind: "text";
  at: number[];
  text: string;
  color: string;
  ink: string;
  below: boolean;
};
type Shape = Boxes | Points | Polyline | Raster | Tag;

type Files = Map<string, Uint8Array<ArrayBuffer>>;

interface SceneData {
  picture: Picture;
  /** A sharper copy of the part that is zoomed in on. */
  detail?: Picture | null;
  shapes: Shape[];
  hidden: string[];
}

/** A picture and its shapes, decoded and ready to draw. */
interface Scene extends SceneData {
  images: Map<string | null, ImageBitmap | null>;
  paths: Map<Shape, Path2D>;
}

// The viewer and the gallery: widgets/viewer.py, widgets/gallery.py and widgets/ahead.py.

interface CanvasData extends Answer {
  /** The canvas's key. */
  slot: string;
  /** Names what the canvas shows. */
  place: string;
  files: Files;
}

interface ViewerData extends CanvasData, SceneData {
  /** Zoom and pan are kept until this changes. */
  view: string;
  layers: string[];
  selected: number | null;
  title: string;
  height: number | null;
  leave: number;
  group: string;
  focus: Box | null;
  keys: string[];
  advancing: string[];
  handles: Box | null;
  token: string;
  wants: { click: boolean; step: boolean; escape: boolean };
}

interface Tile extends SceneData {
  caption: string;
  note: string;
  color: string;
  frame: Box;
}

interface GalleryData extends CanvasData {
  tiles: Tile[];
  width: number;
  columns: number | null;
  marked: number | null;
  wants: { click: boolean; step: boolean };
}

interface AheadData {
  slot: string;
  /** The `place` of the canvas from which one step leads here. */
  from: string;
  steps: number;
  /** A CSS selector for the button that takes this step. */
  button: string;
  changes: (SceneData | { tiles: Tile[] }) & { files?: Files };
  files: Files;
}

interface Neighbour extends AheadData {
  scenes: Promise<Scene[]>;
}

// The recipe editor: editor/form.py and editor/controls.py.

type Option = string | number;

type Control =
  | { kind: "none" }
  | { kind: "switch"; value: boolean }
  | { kind: "text"; value: string }
  | { kind: "yaml"; value: string; list: boolean }
  | { kind: "choice"; value: Option; options: Option[] }
  | { kind: "number"; value: number; step: number | "any"; slider: number[] | null }
  | { kind: "color"; value: number[] }
  | { kind: "ticks"; value: Option[]; options: Option[] }
  | { kind: "tuple"; value: unknown[]; items: Control[] }
  | { kind: "union"; forms: { name: string; value: unknown }[]; chosen: number; control: Control };

interface Field {
  name: string;
  help: string;
  /** The tag of the origin's mistake that this parameter switches on. */
  quirk: string | null;
  /** The default as text, or null while the parameter has its default value. */
  default: string | null;
  control: Control;
  refused: boolean;
}

/** A step, an encoder, or a group of the recipe's own settings, which has no position. */
interface Entry {
  name: string;
  summary: string;
  brief: string;
  note: string;
  fields: Field[];
  section: string | null;
  position: number | null;
  enabled: boolean | null;
  /** The branch that a step is in, or "", and how many branches lie around it. */
  branch: string;
  depth: number;
}

interface Section {
  name: string | null;
  title: string;
  entries: Entry[];
  types: { name: string; summary: string }[];
}

interface Refusal {
  section: string | null;
  entry: string;
  name: string;
  problem: string;
}

interface EditorData extends Answer {
  sections: Section[];
  refused: Refusal[];
  problem: string;
  /** The entry to open, until the user opens one. */
  open: string;
  /** The entry that the answered edit has added. */
  added: string;
}

// The browser tab: shell/tab.py.

interface TabData {
  session: string;
  restored: boolean;
  history: string;
}
