// Why a job is not placed: what `berth job why` prints.

import { h } from '../lib/dom.js';
import { capital, number, plural } from '../lib/format.js';
import { card, prose, tag } from './blocks.js';
import { pageLink } from './links.js';
import { status } from './status.js';

const OUTLOOKS = {
  never: 'No node can take it until the job or a node is changed.',
  'not yet': 'It is placed as soon as what is in its way has gone.',
};

/** Nothing, if every group is placed. */
export function whyPanel({ Notes, Groups }) {
  const waiting = Groups.filter((group) => group.Outlook !== 'placed');
  if (waiting.length === 0) return null;
  return card({ title: 'Why is it not placed?', key: 'why', tone: 'warn' },
    h('div.why', Notes.map((note) => h('p', prose(capital(note)))), waiting.map(groupReasons)));
}

function groupReasons({ Name, Placed, Wanted, Outlook, Reasons, Notes }) {
  return h('section', { key: Name },
    h('div.title', h('h3', `Group ${Name}`), status(Outlook), h('span.muted', `${number(Placed)} of ${number(Wanted)} placed`)),
    h('p.muted', OUTLOOKS[Outlook]),
    h('ul.reasons', Reasons.toSorted((a, b) => b.NodeCount - a.NodeCount).map(reason)),
    Notes.map((note) => h('p.muted', prose(capital(note)))));
}

function reason({ Kind, Message, Permanent, NodeCount, Nodes }) {
  const names = Nodes.map((name) => pageLink('clients', name, { search: name }));
  const more = NodeCount > Nodes.length && `and ${number(NodeCount - Nodes.length)} more`;
  return h('li', { class: Permanent ? 'bad' : 'warn' },
    h('p', prose(Nodes.some((name) => Message.startsWith(name)) ? Message : capital(Message))),
    h('div.tags.second-line', tag(Kind), tag(Permanent ? 'permanent' : 'for now'), NodeCount > 0 && `${plural(NodeCount, 'node')}:`, names, more));
}
