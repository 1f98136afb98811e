// Describes elements, and patches the document to match, so that focus, scroll and typed text outlast an update.
// A string only ever becomes a text node or an attribute's value.

const SVG_TAGS = new Set(['svg', 'path']);
/** What a user changes too, and so is set as a property, and only when the description changes. */
const STATE = new Set(['value', 'checked', 'selected', 'open']);

/** @typedef {Tag | string | number | false | null | undefined | View[]} View */

class Tag {
  constructor(name, props, children) {
    Object.assign(this, { name, props, children });
  }
}

/**
 * `h('a.button', { href }, 'Run')`. The props are attributes, `on…` handlers, `style` as an object, `key` to tell the
 * items of a list apart, and `mount`, which gets the new element. They may be left out.
 * @param {string} selector a tag's name, then any classes
 * @returns {Tag}
 */
export function h(selector, ...children) {
  const [name, ...classes] = selector.split('.');
  const props = children[0]?.constructor === Object ? children.shift() : {};
  return new Tag(name, { ...props, class: [...classes, props.class].filter(Boolean).join(' ') || null }, children);
}

/** For each parent, its children's nodes and descriptions by key. */
const drawn = new WeakMap();

/**
 * @param {Element} parent
 * @param {View} view
 */
export function render(parent, view) {
  const before = drawn.get(parent) ?? new Map();
  const after = new Map();
  for (const [key, item] of flatten(view, '')) {
    const old = before.get(key);
    const node = old?.node ?? create(item);
    update(node, old?.item, item);
    after.set(after.has(key) ? Symbol() : key, { node, item });
    before.delete(key);
    if (!old) item.props?.mount?.(node);
  }
  before.forEach(({ node }) => node.remove());
  let next = parent.firstChild;
  for (const { node } of after.values()) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  drawn.set(parent, after);
}

/** An item without a key is known by its place, and what is left out still has one. */
function* flatten(view, list) {
  for (const [place, item] of (Array.isArray(view) ? view : [view]).entries()) {
    if (Array.isArray(item)) yield* flatten(item, `${list}${place}/`);
    else if (item instanceof Tag) yield [`${list}${item.name}:${item.props.key ?? place}`, item];
    else if (item || item === 0) yield [`${list}${place}`, String(item)];
  }
}

function create(item) {
  if (!(item instanceof Tag)) return document.createTextNode('');
  const namespace = SVG_TAGS.has(item.name) ? 'http://www.w3.org/2000/svg' : 'http://www.w3.org/1999/xhtml';
  return document.createElementNS(namespace, item.name);
}

function update(node, old, item) {
  if (!(item instanceof Tag)) {
    if (item !== old) node.data = item;
    return;
  }
  for (const name of Object.keys({ ...old?.props, ...item.props })) {
    if (item.props[name] !== old?.props[name]) set(node, name, item.props[name]);
  }
  render(node, item.children);
}

function set(element, name, value) {
  if (name === 'key' || name === 'mount') return;
  if (name.startsWith('on')) element[name] = value;
  else if (name === 'style') Object.assign(element.style, value);
  else if (STATE.has(name)) setState(element, name, value);
  else if (value === false || value === null || value === undefined) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? '' : value);
}

function setState(element, name, value) {
  const isBeingTypedIn = name === 'value' && element === document.activeElement;
  if (!isBeingTypedIn) element[name] = value ?? '';
}
