// Statuses. Each is a word and a shape as well as a colour.

import { h } from '../lib/dom.js';
import { capital, number, sum } from '../lib/format.js';
import { icon } from './icons.js';

const TONES = {
  good: ['running', 'ready', 'passing', 'successful', 'healthy', 'alive', 'success', 'ok', 'free', 'stable'],
  busy: ['pending', 'starting', 'deploying', 'stopping', 'scheduled', 'held'],
  warn: ['unplaced', 'not yet', 'blocked', 'warning', 'paused', 'draining', 'ineligible', 'disconnected', 'unknown', 'foreign'],
  bad: ['failed', 'failure', 'lost', 'down', 'critical', 'unhealthy', 'never', 'broken'],
};

export const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? 'idle';

export function status(word, text = capital(word)) {
  return h('span.status', { class: toneOf(word) }, icon(toneOf(word)), text);
}

/** A bar in parts, one for each status in `counts`. What is left of `total` stays blank. */
export function statusBar(counts, total = 0) {
  const parts = Object.entries(counts).filter(([, count]) => count > 0);
  const rest = total - sum(Object.values(counts));
  return h('span.bar', { 'aria-hidden': 'true' },
    parts.map(([word, count]) => h('span', { key: word, class: toneOf(word), style: { flexGrow: count } })),
    rest > 0 && h('span.rest', { style: { flexGrow: rest } }));
}

/** The words for a `statusBar`. With `addressOf`, each leads to a list. */
export function statusCounts(counts, addressOf) {
  const entry = ([word, count]) => {
    const content = [icon(toneOf(word)), h('b', number(count)), ` ${word}`];
    return h(addressOf ? 'a' : 'span', { key: word, class: toneOf(word), href: addressOf?.(word) }, content);
  };
  return h('span.counts', Object.entries(counts).filter(([, count]) => count > 0).map(entry));
}

export const breakdown = (counts) => h('span.breakdown', statusBar(counts), statusCounts(counts));

/** What a job's summary counts of these groups' allocations, other than those that have ended. */
export function liveCounts(groups) {
  const total = (name) => sum(groups.map((group) => group[name]));
  return { running: total('Running'), starting: total('Starting'), unplaced: total('Queued'), unknown: total('Unknown') };
}

export const isLauncher = (job) => Boolean(job.Periodic || job.ParameterizedJob) && !job.ParentID;

/** For a job or its line in a list. */
export function jobStatus(job, summary) {
  const groups = Object.values(summary.Summary);
  if (job.Stop) return 'stopped';
  if (liveCounts(groups).unplaced > 0) return 'unplaced';
  if (job.Status !== 'dead') return job.Status;
  if (groups.some((group) => group.Failed + group.Lost > 0 && group.Complete === 0)) return 'failed';
  return job.Type.endsWith('batch') ? 'complete' : 'dead';
}

export const hasEnded = (alloc) => ['complete', 'failed', 'lost'].includes(alloc.ClientStatus);
export const allocStatus = (alloc) => (alloc.DesiredStatus === 'run' || hasEnded(alloc) ? alloc.ClientStatus : 'stopping');

export function nodeStatus(node) {
  if (node.Status !== 'ready') return node.Status;
  if (node.Drain) return 'draining';
  return node.SchedulingEligibility === 'eligible' ? 'ready' : 'ineligible';
}
