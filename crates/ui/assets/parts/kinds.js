// The kinds of list, which several pages show.

import { allocAddress, nodeAddress, serviceAddress, variableAddress } from '../lib/addresses.js';
import { h } from '../lib/dom.js';
import { megabytes, megahertz, number, plural, shortId, sum } from '../lib/format.js';
import { tag, tags, timeAgo } from './blocks.js';
import { smallMeter } from './charts.js';
import { jobLink, namespaceTag, nodeLink, pageLink } from './links.js';
import { allocStatus, breakdown, isLauncher, jobStatus, liveCounts, nodeStatus, status } from './status.js';
import { column, twoLines } from './table.js';

/** @typedef {import('./list.js').Kind} Kind */

/** @returns {Kind} */
export function without(kind, ...names) {
  return { ...kind, columns: kind.columns.filter(({ name }) => !names.includes(name)) };
}

export function jobType(job) {
  if (!isLauncher(job)) return job.Type;
  return `${job.Periodic ? 'periodic' : 'parameterized'} ${job.Type}`;
}

function jobProgress(job) {
  const { Summary, Children } = job.JobSummary;
  if (isLauncher(job)) return h('span.muted', plural(sum(Object.values(Children)), 'launch', 'launches'));
  const counts = liveCounts(Object.values(Summary));
  return sum(Object.values(counts)) > 0 ? breakdown(counts) : h('span.muted', 'None running');
}

/** @type {Kind} */
export const JOBS = {
  noun: 'jobs',
  route: 'jobs',
  isSearchable: true,
  statuses: ['running', 'pending', 'unplaced', 'dead'],
  keyOf: (job) => `${job.Namespace}/${job.ID}`,
  advice: [pageLink('jobs/run', 'Run one here'), ', or with ', h('code', 'berth job run FILE'), '.'],
  columns: [
    column('Job', (job) => twoLines(jobLink(job.ID, job.Namespace), job.Name !== job.ID && job.Name)),
    column('Status', (job) => status(jobStatus(job, job.JobSummary))),
    column('Type', jobType, 'extra'),
    column('Allocations', jobProgress, 'extra wide'),
    column('Submitted', (job) => timeAgo(job.SubmitTime), 'extra end'),
  ],
};

export function allocMarks({ DeploymentStatus: deployment, ClientStatus }) {
  const isUnhealthy = deployment?.Healthy === false && ClientStatus === 'running';
  return [isUnhealthy && status('unhealthy'), deployment?.Canary && tag('canary')];
}

function allocName(alloc) {
  const name = [h('a', { href: allocAddress(alloc.ID) }, alloc.Name), namespaceTag(alloc.Namespace)];
  return twoLines(name, h('span.id', shortId(alloc.ID)));
}

const restarts = (alloc) => sum(Object.values(alloc.TaskStates).map((task) => task.Restarts));

/** @type {Kind} */
export const ALLOCATIONS = {
  noun: 'allocations',
  route: 'allocations',
  query: { reverse: true },
  isSearchable: true,
  statuses: ['running', 'pending', 'complete', 'failed', 'lost', 'unknown'],
  keyOf: (alloc) => alloc.ID,
  advice: 'An allocation is one copy of a task group, placed on a node.',
  columns: [
    column('Allocation', allocName),
    column('Status', (alloc) => h('span.tags', status(allocStatus(alloc)), allocMarks(alloc))),
    column('Node', (alloc) => nodeLink(alloc.NodeID, alloc.NodeName), 'extra'),
    column('Version', (alloc) => alloc.JobVersion, 'extra end'),
    column('Restarts', restarts, 'extra end'),
    column('Created', (alloc) => timeAgo(alloc.CreateTime), 'extra end'),
  ],
};

/** @type {Kind} */
export const NODES = {
  noun: 'nodes',
  route: 'nodes',
  query: { sort: 'name', load: true },
  isSearchable: true,
  statuses: ['ready', 'draining', 'ineligible', 'disconnected', 'down'],
  keyOf: (node) => node.ID,
  advice: ['Start one with ', h('code', 'berth agent -client'), '.'],
  columns: [
    column('Node', (node) => twoLines(h('a', { href: nodeAddress(node.ID) }, node.Name), h('span.id', node.Address))),
    column('Status', (node) => status(nodeStatus(node))),
    column('Datacenter', (node) => node.Datacenter, 'extra'),
    column('Pool, class', (node) => twoLines(node.NodePool, node.NodeClass), 'extra'),
    column('CPU', (node) => smallMeter(node.Load.CPU, megahertz), 'extra'),
    column('Memory', (node) => smallMeter(node.Load.MemoryMB, megabytes), 'extra'),
    column('Allocations', (node) => number(node.Load.Allocations), 'extra end'),
  ],
};

function serviceName({ ServiceName, Namespace }) {
  return twoLines([h('a', { href: serviceAddress(ServiceName, Namespace) }, ServiceName), namespaceTag(Namespace)]);
}

export const HEALTHS = ['passing', 'warning', 'critical'];
/** The counts in the given order. */
export const ordered = (counts, words) => Object.fromEntries(words.map((word) => [word, counts[word] ?? 0]));

/** @type {Kind} */
export const SERVICES = {
  noun: 'services',
  route: 'services/health',
  isSearchable: true,
  statuses: HEALTHS,
  keyOf: (service) => `${service.Namespace}/${service.ServiceName}`,
  advice: ['A job lists one with a ', h('code', 'service'), ' block, for as long as it runs.'],
  columns: [
    column('Service', serviceName),
    column('Instances', (service) => breakdown(ordered(service.Instances, HEALTHS)), 'wide'),
    column('Tags', (service) => tags(service.Tags), 'extra'),
  ],
};

function variablePath({ Path, Namespace }) {
  return twoLines([h('a', { href: variableAddress(Path, Namespace) }, Path), namespaceTag(Namespace)]);
}

/** @type {Kind} */
export const VARIABLES = {
  noun: 'variables',
  route: 'vars',
  isSearchable: true,
  keyOf: (variable) => `${variable.Namespace}/${variable.Path}`,
  advice: 'Variables hold secrets and settings for tasks. A token sees only those that it may list.',
  columns: [column('Path', variablePath), column('Changed', (variable) => timeAgo(variable.ModifyTime), 'end')],
};

function evalOutcome({ FailedTGAllocs = {}, StatusDescription }) {
  const groups = Object.keys(FailedTGAllocs);
  return groups.length > 0 ? `Found no node for ${groups.join(', ')}` : StatusDescription;
}

/** @type {Kind} */
export const EVALUATIONS = {
  noun: 'evaluations',
  route: 'evaluations',
  query: { reverse: true },
  statuses: ['pending', 'blocked', 'complete', 'canceled'],
  keyOf: (evaluation) => evaluation.ID,
  advice: 'Each is one look that the scheduler takes at a job.',
  columns: [
    column('Trigger', (evaluation) => twoLines(evaluation.TriggeredBy, h('span.id', shortId(evaluation.ID)))),
    column('Job', (evaluation) => jobLink(evaluation.JobID, evaluation.Namespace)),
    column('Status', (evaluation) => status(evaluation.Status)),
    column('Outcome', evalOutcome, 'extra'),
    column('Created', (evaluation) => timeAgo(evaluation.CreateTime), 'extra end'),
  ],
};
