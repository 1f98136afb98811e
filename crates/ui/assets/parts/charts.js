// How much is held, and how much is used over time.

import { request } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { megabytes, megahertz } from '../lib/format.js';
import { sleep, whileVisible } from '../lib/live.js';
import { redraw } from '../lib/screen.js';
import { card, empty } from './blocks.js';
import { explain } from './failure.js';

const NEARLY_FULL = 0.9;
const SAMPLE_MS = 2000;
const SHORTEST_SPAN_MS = 30_000;
const LONGEST_SPAN_MS = 300_000;

const ratio = (part, whole) => (whole > 0 ? part / whole : 0);
const percent = (share) => (share > 0 && share < 0.005 ? '<1%' : `${Math.round(share * 100)}%`);

function gauge(share) {
  const fill = { class: share >= NEARLY_FULL && 'warn', style: { width: `${Math.min(share, 1) * 100}%` } };
  return h('span.gauge', { 'aria-hidden': 'true' }, h('span', fill));
}

export function smallMeter({ Held, Capacity }, format) {
  const share = ratio(Held, Capacity);
  return h('span.small-meter', { title: `${format(Held)} of ${format(Capacity)}` }, gauge(share), percent(share));
}

function meter(name, { Held, Capacity }, format) {
  const share = ratio(Held, Capacity);
  return h('div.meter',
    h('div.reading', h('span', name), h('b', percent(share))),
    gauge(share),
    h('small', `${format(Held)} of ${format(Capacity)}`));
}

/** What allocations hold of one node, or of all. */
export function loadMeters({ CPU, MemoryMB, DiskMB }) {
  return h('div.meters', meter('CPU', CPU, megahertz), meter('Memory', MemoryMB, megabytes), meter('Disk', DiskMB, megabytes));
}

/** @typedef {{cpu: number, memory: number}} Usage in MHz and MiB */

/** Samples a node's or an allocation's use while its page is open. The agent keeps no history. */
export class UsageHistory {
  /** Whether there is anything to ask about. */
  isWanted = false;
  #samples = [];
  #error;

  /** @param {(stats: object) => Usage} read */
  constructor(route, query, read, closing) {
    whileVisible(closing, async (signal) => {
      while (!signal.aborted) {
        if (this.isWanted) await this.#sample(request('GET', route, { query, signal }), read, signal);
        await sleep(this.isWanted ? SAMPLE_MS : SAMPLE_MS / 10, signal);
      }
    });
  }

  async #sample(answer, read, signal) {
    try {
      const sample = { at: Date.now(), ...read((await answer).data) };
      this.#samples = [...this.#samples.filter(({ at }) => sample.at - at <= LONGEST_SPAN_MS), sample];
      this.#error = null;
    } catch (error) {
      if (!signal.aborted) this.#error = error;
    }
    redraw();
  }

  /** @param {Usage} limits */
  cards(limits) {
    if (this.#error) return card('Usage', empty('No readings', explain(this.#error)));
    const of = (name, resource, format) => {
      const points = this.#samples.map((sample) => ({ at: sample.at, value: sample[resource] }));
      return chart(name, points, limits[resource], format);
    };
    return h('div.pair', of('CPU in use', 'cpu', megahertz), of('Memory in use', 'memory', megabytes));
  }
}

function chart(title, points, limit, format) {
  const last = points.at(-1);
  const spanMs = Math.max(SHORTEST_SPAN_MS, last ? last.at - points[0].at : 0);
  const top = Math.max(limit, 1, ...points.map(({ value }) => value));
  const x = (at) => 100 - ((last.at - at) / spanMs) * 100;
  const y = (value) => 100 - (value / top) * 100;
  const line = last && `M${points.map((it) => `${x(it.at)} ${y(it.value)}`)}`;
  const reading = last ? [h('b', format(last.value)), h('span.muted', `of ${format(limit)}`)] : 'Measuring…';
  const box = { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': `${title} over time` };
  return card({ title, aside: reading },
    h('div.chart',
      h('div.scale', [top, top / 2, 0].map((value) => h('span', value ? format(value) : '0'))),
      h('svg', box,
        h('path.grid', { d: 'M0 0H100M0 50H100M0 100H100' }),
        h('path.limit', { d: `M0 ${y(limit)}H100` }),
        line && h('path.area', { d: `${line}V100H${x(points[0].at)}z` }),
        line && h('path.line', { d: line }),
        line && h('path.latest', { d: `M100 ${y(last.value)}h0` })),
      h('div.span', h('span', `${Math.round(spanMs / 1000)} s ago`), h('span', 'now'))));
}
