// Tables.

import { h } from '../lib/dom.js';

/**
 * @typedef {object} Column
 * @property {string} name
 * @property {(row: any) => import('../lib/dom.js').View} cell
 * @property {string} [look] `extra` is dropped on a phone, `end` is aligned right, `wide` and `half` take more
 *   room, and `name` is not squeezed
 */

/** @returns {Column} */
export const column = (name, cell, look) => ({ name, cell, look });

/**
 * @param {(Column | false)[]} columns
 * @param {(row: any) => string} [keyOf] keeps a row's elements, and so the focus, when rows come and go
 */
export function table(columns, rows, keyOf) {
  const shown = columns.filter(Boolean);
  const line = (row) => h('tr', { key: keyOf?.(row) }, shown.map(({ cell, look }) => h('td', { class: look }, cell(row))));
  return h('div.table',
    h('table',
      h('thead', h('tr', shown.map(({ name, look }) => h('th', { scope: 'col', class: look }, name)))),
      h('tbody', rows.map(line))));
}

/** A cell of two lines, the second of them less important. */
export const twoLines = (first, second) => [h('div.first-line', first), second && h('div.second-line', second)];

/** Meta and attributes, by name. */
export function keyValueTable(values) {
  const rows = Object.entries(values).sort(([a], [b]) => a.localeCompare(b));
  const columns = [column('Key', ([key]) => key, 'mono key'), column('Value', ([, value]) => value, 'mono')];
  return table(columns, rows, ([key]) => key);
}
