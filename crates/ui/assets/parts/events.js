// What has happened to a task or a node.

import { h } from '../lib/dom.js';
import { date } from '../lib/format.js';
import { timeAgo } from './blocks.js';
import { icon } from './icons.js';

/** @param {{time: number | string, title: string, text?: string, tone?: string}[]} events in any order */
export function timeline(events) {
  const newestFirst = events.toSorted((a, b) => date(a.time) - date(b.time)).reverse();
  const item = ({ time, title, text, tone = 'idle' }) =>
    h('li', { class: tone }, icon(tone), h('div', h('b', title), text && h('p', text)), timeAgo(time));
  return h('ol.timeline', newestFirst.map(item));
}
