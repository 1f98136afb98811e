// What pages are laid out with.

import { h } from '../lib/dom.js';
import { date, relative } from '../lib/format.js';
import { icon } from './icons.js';

/** `trail` is links to what the page lies under, and `badges` go beside the title. */
export function pageHeader({ title, trail = [], badges, summary, actions }) {
  return h('header.page-header',
    h('div',
      trail.length > 0 && h('nav.trail', { 'aria-label': 'Breadcrumbs' }, trail.map((step) => h('span', step))),
      h('div.title', h('h1', title), badges),
      summary && h('p.muted', summary)),
    actions && h('div.actions', actions));
}

/** @param {[string, string][]} items the part of each tab's address after `base`, and its name */
export function tabs(base, current, items) {
  const tab = ([id, name]) => h('a', { href: id ? `${base}/${id}` : base, 'aria-current': id === current && 'page' }, name);
  return h('nav.tabs', { 'aria-label': 'Tabs' }, items.map(tab));
}

/** @param {string | {title: any, aside?: any, key?: string, tone?: string}} heading */
export function card(heading, ...body) {
  const { title, aside, key, tone } = typeof heading === 'string' ? { title: heading } : heading;
  return h('section.card', { key, class: tone },
    title && h('header', h('h2', title), aside && h('div.actions', aside)),
    body);
}

/** Names with their values. One without a value is left out. */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value || value === 0);
  return h('dl.facts', given.map(([name, value]) => h('div', { key: name }, h('dt', name), h('dd', value))));
}

export function empty(title, ...advice) {
  return h('div.empty', h('strong', title), advice.length > 0 && h('p', advice));
}

export function notice(tone, title, ...body) {
  return h('div.notice', { class: tone, role: tone === 'bad' ? 'alert' : 'status' },
    icon(tone),
    h('div', h('strong', title), body.some(Boolean) && h('div', body)));
}

/** Text that keeps its lines. It can take the focus, so that keys scroll it. */
export const codeBlock = (text) => h('pre.code', { tabindex: 0 }, text);

/** A message of the API, in which backticks mark code. */
export const prose = (text) => text.split(/`([^`]+)`/).map((piece, position) => (position % 2 ? h('code', piece) : piece));

export const tag = (text) => h('span.tag', text);
export const tags = (texts) => h('span.tags', texts.map(tag));

export function timeAgo(time) {
  const when = date(time);
  return h('time', { datetime: when.toISOString(), title: when.toLocaleString() }, relative(time));
}

/** `look` is `primary`, `danger` or `small`, or several of them. */
export const button = (text, onclick, look) => h('button', { type: 'button', onclick, class: look }, text);

export function field(label, control, hint) {
  return h('label.field', h('span', label), control, hint && h('small', hint));
}

export const checkbox = (label, props) => h('label.check', h('input', { type: 'checkbox', ...props }), label);

/** @param {[string, string][]} options values and their names */
export function select(props, options, chosen) {
  const option = ([value, name]) => h('option', { key: value, value, selected: value === chosen }, name);
  return h('select', props, options.map(option));
}

/** @param {(fields: FormData, form: HTMLFormElement) => void} handle */
export function onSubmit(handle) {
  return (event) => {
    event.preventDefault();
    handle(new FormData(event.target), event.target);
  };
}
