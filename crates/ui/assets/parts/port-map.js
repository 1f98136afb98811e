// The ports of a node's addresses: held by an allocation, reserved by a setting, taken by a foreign program, or free.

import { h } from '../lib/dom.js';
import { capital, number, plural, portRange, sum } from '../lib/format.js';
import { tag } from './blocks.js';
import { allocLink, jobLink } from './links.js';

const CELLS = 128;
const LAST_SYSTEM_PORT = 1023;
export const LAST_PORT = 65_535;
/** Where several meet in a cell, the first shows. */
export const STATES = ['held', 'foreign', 'reserved'];

/**
 * @typedef {{first: number, last: number}} Range
 * @typedef {Range & {state: string, protocol: string, by: import('../lib/dom.js').View}} Taken
 */

export const isPort = (text) => /^\d+$/.test(text) && text >= 1 && text <= LAST_PORT;
const size = ({ first, last }) => last - first + 1;
const portsPerCell = (whole) => Math.ceil(size(whole) / CELLS);
const overlap = (a, b) => a.first <= b.last && b.first <= a.last;

/** Reads `80,8000-8010`. @returns {Range[]} */
function ranges(text) {
  const bounds = text.split(',').filter(Boolean).map((part) => part.split('-').map(Number));
  return bounds.map(([first, last = first]) => ({ first, last }));
}

/**
 * What is not free on an address, by port.
 * @param {Range} [within]
 * @returns {Taken[]}
 */
export function takenPorts({ Held, Reserved, Listeners }, within = { first: 1, last: LAST_PORT }) {
  const held = (it) => ({ first: it.Port, last: it.Port + it.Count - 1, state: 'held', protocol: it.Protocol, by: holder(it) });
  const foreign = (it) => ({ first: it.Port, last: it.Port, state: 'foreign', protocol: it.Protocol, by: listener(it) });
  const reserved = (it) => ranges(it.Ports).map((range) => ({ ...range, state: 'reserved', protocol: 'both', by: it.By }));
  const all = [...Held.map(held), ...Listeners.map(foreign), ...Reserved.flatMap(reserved)];
  return all.filter((taken) => overlap(taken, within)).sort((a, b) => a.first - b.first);
}

function holder({ JobID, Namespace, AllocID, Label, Stopping }) {
  if (!AllocID) return 'A job that this token may not read';
  return h('span.tags', h('span', jobLink(JobID, Namespace)), allocLink(AllocID), tag(Label), Stopping && tag('stopping'));
}

function listener({ Program, Address }) {
  const where = ['0.0.0.0', '::'].includes(Address) ? 'every address' : Address;
  return [Program || 'Another program', h('span.muted', ` on ${where}`)];
}

export const portState = (state) => h('span.port-state', h('i.cell', { class: state }), capital(state));
export const protocolName = (protocol) => (protocol === 'both' ? 'TCP, UDP' : protocol.toUpperCase());

/** One strip for each dynamic range, and two for all ports. `pick` gets the range of a clicked cell. */
export function portMap(address, pick) {
  const taken = takenPorts(address);
  const strip = (name, range, note) =>
    h('div.strip',
      h('div.reading', h('span', name, ' ', h('span.id.muted', portRange(range.first, range.last))), h('span.muted', [note, `${number(portsPerCell(range))} to a cell`].filter(Boolean).join(' · '))),
      cells(range, taken, pick));
  const ofNetworks = (alike) => {
    const [{ Dynamic, FreeCount }] = alike;
    const names = h('b', alike.map(({ Name }) => Name).join(', '));
    const parts = ranges(Dynamic);
    const note = `${number(FreeCount)} of ${number(sum(parts.map(size)))} free`;
    return parts.length > 0 && strip(['Dynamic ports of ', names], { first: parts[0].first, last: parts.at(-1).last }, note);
  };
  return h('div.port-map',
    Object.values(Object.groupBy(address.Networks, (it) => `${it.Dynamic} ${it.FreeCount}`)).map(ofNetworks),
    strip('System ports', { first: 1, last: LAST_SYSTEM_PORT }),
    strip('All ports', { first: 1, last: LAST_PORT }, `${plural(address.FreeCount, 'port')} free`));
}

/** The table beside the map says the same in words, so the cells are only for the eye and the mouse. */
function cells(whole, taken, pick) {
  const step = portsPerCell(whole);
  const cell = (_, position) => {
    const first = whole.first + position * step;
    const range = { first, last: Math.min(first + step - 1, whole.last) };
    const here = taken.filter((it) => overlap(it, range));
    const states = STATES.filter((state) => here.some((it) => it.state === state));
    const title = `${portRange(range.first, range.last)}: ${states.join(', ') || 'free'}`;
    return h('i.cell', { class: states[0], title, onclick: () => pick(range) });
  };
  return h('div.cells', { 'aria-hidden': 'true' }, Array.from({ length: Math.ceil(size(whole) / step) }, cell));
}
