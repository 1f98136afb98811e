// Runs the page that the address names: loads it, keeps it live, and hands it over to be drawn.

import { follow } from './live.js';
import { ROOT } from './router.js';

/**
 * A page is opened once, and may keep state for as long as only its `tab` and its query change. It gives a loader,
 * which reads what is needed and gives a function that describes it.
 * @typedef {() => import('./dom.js').View} Describe
 * @typedef {(source: import('./live.js').Source, tab: string) => Promise<Describe>} Loader
 * @typedef {(params: Record<string, string>, closing: AbortSignal) => Loader} Page
 *
 * @typedef {object} Shown
 * @property {string} key differs from one page to the next
 * @property {Describe} [describe] missing if there is only the error to show
 * @property {Error} [error] why it is not up to date
 * @property {boolean} [isLoading] whether something else is on its way
 */

/** After these, what was shown before is gone or no longer for this token. */
const FINAL_STATUSES = [400, 403, 404];

/** @type {[RegExp, Page][]} */
let routes = [];
let draw = () => {};
let opened;
let following;
/** @type {Shown} */
let shown = { key: '' };

export function start(table, onChange) {
  routes = table;
  draw = onChange;
}

/** For a page whose own state has changed. */
export function redraw() {
  draw(shown);
}

/** Reads the page afresh: after the address or the token has changed, or after an action. */
export function refresh() {
  const { key, page, params, tab } = match(location.pathname.slice(ROOT.length).replace(/\/$/, ''));
  following?.abort();
  following = new AbortController();
  if (key !== opened?.key) {
    opened?.closing.abort();
    const closing = new AbortController();
    opened = { key, closing, load: page(params, closing.signal) };
  }
  const { load } = opened;
  show({ ...shown, isLoading: true });
  follow(following.signal, (source) => load(source, tab), ({ value, error }) => {
    const isStillOfUse = shown.key === key && !FINAL_STATUSES.includes(error?.status);
    show({ key, error, describe: value ?? (isStillOfUse ? shown.describe : undefined) });
  });
}

function show(next) {
  shown = next;
  redraw();
}

function match(path) {
  const position = routes.findIndex(([pattern]) => pattern.test(path));
  const [pattern, page] = routes[position];
  const captured = Object.entries(pattern.exec(path).groups ?? {}).map(([name, text]) => [name, decode(text ?? '')]);
  const { tab = '', ...params } = Object.fromEntries(captured);
  return { key: JSON.stringify([position, params]), page, params, tab };
}

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
