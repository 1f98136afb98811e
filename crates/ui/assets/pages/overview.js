// The cluster at a glance, and what needs attention.

import { jobAddress, pageAddress } from '../lib/addresses.js';
import { h } from '../lib/dom.js';
import { number, plural, sum } from '../lib/format.js';
import { card, empty, pageHeader } from '../parts/blocks.js';
import { loadMeters } from '../parts/charts.js';
import { needsPromotion, rollout } from '../parts/deployment.js';
import { icon } from '../parts/icons.js';
import { ALLOCATIONS, HEALTHS, JOBS, NODES, ordered, without } from '../parts/kinds.js';
import { jobLink, pageLink } from '../parts/links.js';
import { liveCounts, statusBar, statusCounts } from '../parts/status.js';
import { column, table, twoLines } from '../parts/table.js';

const LATEST = without(ALLOCATIONS, 'Version');
const LATEST_COUNT = 6;

export const overviewPage = () => async ({ watch, get }) => {
  const { data: cluster } = await watch('overview', { namespace: '*' });
  const hasAllocs = Object.keys(cluster.Allocations).length > 0;
  const latest = hasAllocs ? await get(LATEST.route, { ...LATEST.query, namespace: '*', per_page: LATEST_COUNT }) : null;
  return () => [
    pageHeader({ title: 'Overview', actions: h('a.button.primary', { href: pageAddress('jobs/run') }, 'Run a job') }),
    h('div.tiles',
      cluster.Nodes && tile('Nodes', 'clients', ordered(cluster.Nodes, NODES.statuses)),
      tile('Jobs', 'jobs', ordered(cluster.Jobs, JOBS.statuses)),
      tile('Allocations', 'allocations', ordered(cluster.Allocations, ALLOCATIONS.statuses)),
      tile('Service instances', 'services', ordered(cluster.Services, HEALTHS))),
    h('div.pair', attention(cluster), deployments(cluster.Deployments)),
    cluster.Load && card({ title: 'Capacity', aside: h('span.muted', 'Held by allocations') }, loadMeters(cluster.Load)),
    card({ title: 'Latest allocations', aside: latest && pageLink('allocations', 'All allocations') },
      latest ? table(LATEST.columns, latest.data, LATEST.keyOf) : empty('Nothing runs yet', 'Start with a job. ', JOBS.advice)),
  ];
};

function tile(name, page, counts) {
  return h('section.card.tile',
    h('h2', pageLink(page, name)),
    h('div.figure', number(sum(Object.values(counts)))),
    statusBar(counts),
    statusCounts(counts, (status) => pageAddress(page, { status })));
}

function attention({ Nodes, Jobs, Services, Unplaced, Deployments }) {
  const item = (tone, text, link) => h('li', { class: tone }, icon(tone), h('div', text), link);
  const ofList = (tone, count, text, page, status) => count > 0 && item(tone, text(count), pageLink(page, 'Show', { status }));
  const ofJob = ({ ID, Namespace, JobSummary }) => {
    const count = liveCounts(Object.values(JobSummary.Summary)).unplaced;
    const text = [jobLink(ID, Namespace), ` finds no node for ${plural(count, 'allocation')}`];
    return item('warn', text, h('a', { href: jobAddress(ID, Namespace) }, 'Why?'));
  };
  const ofCanaries = ({ JobID, Namespace }) =>
    item('busy', [jobLink(JobID, Namespace), ' has canaries to promote'], h('a', { href: jobAddress(JobID, Namespace) }, 'Show'));
  const items = [
    ofList('bad', Nodes?.down, (count) => `${plural(count, 'node is', 'nodes are')} down`, 'clients', 'down'),
    ofList('bad', Services.critical, (count) => `${plural(count, 'service instance is', 'service instances are')} critical`, 'services', 'critical'),
    ofList('warn', Nodes?.disconnected, (count) => `${plural(count, 'node is', 'nodes are')} disconnected`, 'clients', 'disconnected'),
    ...Unplaced.map(ofJob),
    ofList('warn', Jobs.unplaced - Unplaced.length, (count) => `${plural(count, 'more job is', 'more jobs are')} unplaced`, 'jobs', 'unplaced'),
    ...Deployments.filter(needsPromotion).map(ofCanaries),
  ].filter(Boolean);
  const allWell = empty('All clear', 'No node is down, no job is unplaced, and no service is critical.');
  return card('Needs attention', items.length > 0 ? h('ul.timeline', items) : allWell);
}

function deployments(underWay) {
  const columns = [
    column('Job', (it) => twoLines(jobLink(it.JobID, it.Namespace), `Version ${it.JobVersion}${it.Status === 'paused' ? ', paused' : ''}`)),
    column('Progress', (it) => rollout(Object.values(it.TaskGroups)), 'half'),
  ];
  const none = empty('None under way', 'A rolling update shows here while it lasts.');
  return card('Deployments', underWay.length > 0 ? table(columns, underWay, (it) => it.ID) : none);
}
