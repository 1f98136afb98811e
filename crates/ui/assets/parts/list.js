// A list that the agent searches and pages, so that the browser never holds more than a screenful.

import { h } from '../lib/dom.js';
import { capital } from '../lib/format.js';
import { navigate, query, withQuery } from '../lib/router.js';
import { card, empty, select } from './blocks.js';
import { icon } from './icons.js';
import { table } from './table.js';

export const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 200;
/** The agent takes 256 bytes. */
const MAX_SEARCH_LENGTH = 64;

/**
 * @typedef {object} Kind what a list is of
 * @property {string} noun in the plural
 * @property {string} route
 * @property {object} [query] for every request
 * @property {string[]} [statuses] those that the route can pick out
 * @property {boolean} [isSearchable]
 * @property {import('./table.js').Column[]} columns
 * @property {(row: any) => string} keyOf
 * @property {import('../lib/dom.js').View} [advice] for when there are none
 */

/**
 * Reads the page that the address asks for, and gives its card.
 * @param {import('../lib/live.js').Read} read
 * @param {Kind} kind
 * @param {object} [scope] more parameters for the request
 * @returns {Promise<(options?: {title?: string, controls?: any}) => import('../lib/dom.js').View>}
 */
export async function loadList(read, kind, scope) {
  const asked = { search: query('search'), status: query('status'), next_token: query('from') };
  const { data: rows, next } = await read(kind.route, { ...kind.query, ...asked, per_page: PAGE_SIZE, ...scope });
  const isNarrowed = Object.values(asked).some(Boolean);
  const nothing = isNarrowed ? empty(`No ${kind.noun} match`) : empty(`No ${kind.noun}`, kind.advice);
  return ({ title, controls } = {}) =>
    card({ title, key: kind.noun },
      h('div.toolbar', kind.isSearchable && searchBox(`Search ${kind.noun}`), statusPicker(kind.statuses), controls),
      rows.length > 0 ? table(kind.columns, rows, kind.keyOf) : nothing,
      pager(next));
}

/** Changes what a list shows, and goes back to its first page. */
export const narrow = (changes) => navigate(withQuery({ ...changes, from: '' }), { replace: true });

let typing;

export function searchBox(hint, parameter = 'search') {
  const oninput = ({ target }) => {
    const page = location.pathname;
    clearTimeout(typing);
    typing = setTimeout(() => page === location.pathname && narrow({ [parameter]: target.value }), TYPING_PAUSE_MS);
  };
  const props = { type: 'search', placeholder: hint, 'aria-label': hint, maxlength: MAX_SEARCH_LENGTH };
  return h('div.search', icon('search'), h('input', { ...props, value: query(parameter), oninput }));
}

function statusPicker(statuses) {
  return statuses && picker('status', 'Any status', statuses.map((status) => [status, capital(status)]));
}

/** Sets one parameter of the address. `any` names its absence. */
export function picker(parameter, any, options) {
  const props = { 'aria-label': capital(parameter), onchange: ({ target }) => narrow({ [parameter]: target.value }) };
  return select(props, [['', any], ...options], query(parameter));
}

/** The API pages only forwards, so the way back is kept in the browser's history. */
export function pager(next) {
  const from = query('from');
  if (!from && !next) return null;
  const trail = history.state?.trail ?? [];
  const turn = (text, isPossible, token, trail) => {
    const onclick = ({ target }) => {
      if (!isPossible) return;
      navigate(withQuery({ from: token }), { state: { trail } });
      target.closest('.card').scrollIntoView({ block: 'start' });
    };
    // One that is disabled outright would drop the focus on the last page.
    return h('button.small', { onclick, 'aria-disabled': String(!isPossible) }, text);
  };
  return h('nav.pager', { 'aria-label': 'Pages' },
    h('span.muted', !from || trail[0] === '' ? `Page ${trail.length + 1}` : ''),
    turn(from && trail.length === 0 ? 'First' : 'Previous', Boolean(from), trail.at(-1), trail.slice(0, -1)),
    turn('Next', Boolean(next), next, [...trail, from]));
}
