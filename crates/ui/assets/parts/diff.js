// What differs between two versions of a job.

import { h } from '../lib/dom.js';
import { tags } from './blocks.js';

const MARKS = { Added: ['+', 'added'], Deleted: ['−', 'removed'], Edited: ['•', 'changed'] };

export const changed = (items) => (items ?? []).filter((item) => item.Type !== 'None');

/** @param {object} job a diff as the API gives it */
export function diff(job) {
  const lines = contents(job);
  return lines.length > 0 ? h('ul.diff', lines) : h('p.muted.inset', 'Nothing in the job changes.');
}

function contents({ Fields, Objects, TaskGroups, Tasks }) {
  return [
    ...changed(Fields).map((field) => h('li', line(field, [`${field.Name}: `, values(field)]))),
    ...changed(Objects).map((object) => block(object, object.Name)),
    ...changed(TaskGroups).map((group) => part(group, `Group "${group.Name}"`)),
    ...changed(Tasks).map((task) => part(task, `Task "${task.Name}"`)),
  ];
}

/** A group or a task that comes or goes whole is mostly defaults, so it starts folded. */
function part(item, name) {
  if (item.Type === 'Edited') return block(item, name);
  return h('li', h('details', h('summary', line(item, h('b', name))), h('ul', contents(item))));
}

const block = (item, name) => h('li', line(item, h('b', name)), h('ul', contents(item)));

function line({ Type, Annotations }, text) {
  const [mark, word] = MARKS[Type];
  return h('span.change', h('span.mark', { class: word, role: 'img', 'aria-label': word }, mark), h('span', text, Annotations && tags(Annotations)));
}

function values({ Type, Name, Old, New }) {
  const shown = (value) => (isDuration(Name, value) ? `${value / 1e9}s` : value || '""');
  return [Type !== 'Added' && h('del', shown(Old)), Type === 'Edited' && ' → ', Type !== 'Deleted' && h('ins', shown(New))];
}

/** The API gives these in nanoseconds, and nothing but their names tells them from other numbers. */
function isDuration(name, value) {
  return /^\w*(Deadline|Delay|Grace|Interval|Splay|Stagger|Time|Timeout|TTL)$/.test(name) && /^\d{7,}$/.test(value);
}
