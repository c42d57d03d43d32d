// Elements are described as plain objects, and the page is patched to match them. Since nodes are
// updated in place, focus, scroll and half-typed text survive each answer from the server.

/**
 * @typedef {{ tag: string, props: Record<string, unknown>, children: Child[] }} Description
 * @typedef {Description | string} Child
 * @typedef {Child | false | null} OptionalChild
 */

/** @type {WeakMap<Node, Child>} What each node was last patched to. */
const described = new WeakMap();

/** @type {WeakSet<EventTarget>} The boxes that hold text which has not been committed yet. */
export const halfTyped = new WeakSet();

/**
 * Describe an element. Children that are false, null or empty are left out.
 * @param {string} tag
 * @param {Record<string, unknown>} props
 * @param {...(OptionalChild | OptionalChild[])} children
 * @returns {Description}
 */
export function element(tag, props, ...children) {
  return { tag, props, children: /** @type {Child[]} */ (children.flat().filter(Boolean)) };
}

/**
 * Make a node's children match their descriptions.
 * @param {Node} parent
 * @param {Child[]} children
 */
export function patch(parent, children) {
  for (const [position, child] of children.entries()) {
    const node = nodeFor(child, parent, position);
    if (typeof child === "string") {
      node.nodeValue = child;
    } else {
      patch(node, child.children);
      setProps(node, child.props);
    }
    described.set(node, child);
  }
  for (const surplus of [...parent.childNodes].slice(children.length)) surplus.remove();
}

/**
 * The node at that position if it can be patched into the child, or else a new one in its place.
 * @param {Child} child
 * @param {Node} parent
 * @param {number} position
 */
function nodeFor(child, parent, position) {
  const old = parent.childNodes[position];
  if (old && signatureOf(described.get(old) ?? "") === signatureOf(child)) return old;
  const fresh = typeof child === "string" ? new Text() : document.createElement(child.tag);
  if (old) old.replaceWith(fresh);
  else parent.appendChild(fresh);
  return fresh;
}

/** @param {Child} child */
function signatureOf(child) {
  if (typeof child === "string") return "";
  return [child.tag, child.props.id, Object.keys(child.props)].join();
}

/**
 * @param {Node} node
 * @param {Record<string, unknown>} props
 */
function setProps(node, props) {
  for (const [name, value] of Object.entries(props)) {
    if (name === "value" && halfTyped.has(node)) continue;
    if (Reflect.get(node, name) !== value) Reflect.set(node, name, value);
  }
}
