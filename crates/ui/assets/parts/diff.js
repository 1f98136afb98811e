// What differs between two versions of a job.

import { h } from '../lib/dom.js';
import { tags } from './blocks.js';

const MARKS = { Added: ['+', 'added'], Deleted: ['−', 'removed'], Edited: ['~', 'changed'] };

const changed = (items) => (items ?? []).filter((item) => item.Type !== 'None');

/** @param {object} job a diff as the API gives it */
export function diff(job) {
  const lines = contents(job);
  return lines.length > 0 ? h('ul.diff', lines) : h('p.muted.inset', 'Nothing in the job changes.');
}

function contents({ Fields, Objects, TaskGroups, Tasks }) {
  return [
    ...changed(Fields).map((field) => line(field, [`${field.Name}: `, values(field)])),
    ...changed(Objects).map((object) => block(object, object.Name)),
    ...changed(TaskGroups).map((group) => block(group, `Group "${group.Name}"`)),
    ...changed(Tasks).map((task) => block(task, `Task "${task.Name}"`)),
  ];
}

const block = (item, name) => line(item, h('b', name), h('ul', contents(item)));

function line({ Type, Annotations }, text, inner) {
  const [mark, word] = MARKS[Type];
  return h('li', h('div', h('span.mark', { class: word, role: 'img', 'aria-label': word }, mark), h('span', text, Annotations && tags(Annotations))), inner);
}

function values({ Type, Name, Old, New }) {
  const shown = (value) => (isDuration(Name, value) ? `${value / 1e9}s` : value || '""');
  return [Type !== 'Added' && h('del', shown(Old)), Type === 'Edited' && ' → ', Type !== 'Deleted' && h('ins', shown(New))];
}

/** The API gives these in nanoseconds, and nothing but their names tells them from other numbers. */
function isDuration(name, value) {
  return /^\w*(Deadline|Delay|Grace|Interval|Splay|Stagger|Time|Timeout|TTL)$/.test(name) && /^\d{7,}$/.test(value);
}
