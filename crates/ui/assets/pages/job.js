// One job, in tabs.

import { jobAddress, pageAddress, splitName } from '../lib/addresses.js';
import { path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { megabytes, megahertz, number, plural, sum } from '../lib/format.js';
import { button, card, codeBlock, empty, facts, pageHeader, tabs, tag, timeAgo } from '../parts/blocks.js';
import { deploymentCard } from '../parts/deployment.js';
import { diff } from '../parts/diff.js';
import { loadJobspec, scaledNotice } from '../parts/jobspec.js';
import { ALLOCATIONS, EVALUATIONS, JOBS, jobType, SERVICES, without } from '../parts/kinds.js';
import { jobLink, namespaceTag, outsideLink, pageLink } from '../parts/links.js';
import { loadList } from '../parts/list.js';
import { breakdown, isLauncher, jobStatus, liveCounts, status } from '../parts/status.js';
import { column, keyValueTable, table, twoLines } from '../parts/table.js';
import { whyPanel } from '../parts/why.js';
import { jobActions, revert, scale } from './job-actions.js';

const MAX_DEPLOYMENTS = 20;
const ITS_ALLOCATIONS = { ...ALLOCATIONS, advice: 'None is placed, or those that ended have been cleared away.' };
const LAUNCHES = { ...without(JOBS, 'Type'), noun: 'launches', advice: 'Each launch is a job of its own.' };

/** Each gets `{get, job, overview}`, where `get` reads in the job's namespace, and gives a function that describes it. */
const TABS = {
  '': { name: 'Overview', load: overviewTab },
  versions: { name: 'Versions', load: versionsTab },
  deployments: { name: 'Deployments', load: deploymentsTab },
  services: { name: 'Services', load: ({ get, job }) => loadList(get, SERVICES, { job: job.ID }) },
  evaluations: { name: 'Evaluations', load: ({ get, job }) => loadList(get, without(EVALUATIONS, 'Job'), { job: job.ID }) },
  definition: { name: 'Definition', load: definitionTab },
};

export const jobPage = (params) => async (source, askedTab) => {
  const { name: id, namespace } = splitName(params.job);
  const get = (route, query) => source.get(route, { namespace, ...query });
  const { data: overview } = await source.watch(path`job/${id}/overview`, { namespace });
  const { data: job } = await get(path`job/${id}`);
  const tab = Object.hasOwn(TABS, askedTab) ? askedTab : '';
  const content = await TABS[tab].load({ get, job, overview });
  return () => [
    pageHeader({
      trail: [pageLink('jobs', 'Jobs'), job.ParentID && jobLink(job.ParentID, namespace)].filter(Boolean),
      title: job.ID,
      badges: [status(jobStatus(job, overview.Summary)), namespaceTag(namespace)],
      summary: job.UI?.Description,
      actions: jobActions(job, overview.Summary),
    }),
    tabs(jobAddress(id, namespace), tab, Object.entries(TABS).map(([id, { name }]) => [id, name])),
    h('div.page', { key: tab }, content()),
  ];
};

async function overviewTab({ get, job, overview }) {
  const launches = isLauncher(job);
  const [list, why] = await Promise.all([
    launches ? loadList(get, LAUNCHES, { parent: job.ID, prefix: job.ID, reverse: true }) : loadList(get, ITS_ALLOCATIONS, { job: job.ID }),
    !launches && job.Status !== 'dead' && get(path`job/${job.ID}/explain`),
  ]);
  const deployment = overview.Deployment;
  const isOfNote = deployment && ['running', 'paused', 'failed'].includes(deployment.Status) && !job.Stop;
  return () => [
    why && whyPanel(why.data),
    isOfNote && deploymentCard(deployment),
    card({}, jobFacts(job)),
    groupsCard(job, overview.Summary.Summary),
    list({ title: launches ? 'Launches' : 'Allocations' }),
    Object.keys(job.Meta ?? {}).length > 0 && card('Meta', keyValueTable(job.Meta)),
  ];
}

function jobFacts(job) {
  const schedule = job.Periodic && [job.Periodic.Spec, ...(job.Periodic.Specs ?? [])].filter(Boolean).join(', ');
  const links = job.UI?.Links?.map((link) => outsideLink(link.URL, link.Label));
  return facts({
    Name: job.Name !== job.ID && job.Name,
    Type: jobType(job),
    Schedule: schedule && [h('code', schedule), ` ${job.Periodic.TimeZone ?? ''}`],
    Version: job.Version,
    Priority: job.Priority,
    Datacenters: job.Datacenters?.join(', ').replace(/^\*$/, 'any'),
    'Node pool': job.NodePool,
    Submitted: timeAgo(job.SubmitTime),
    Links: links?.length > 0 && h('span.tags', links),
  });
}

function groupsCard(job, summaries) {
  const launches = isLauncher(job);
  const canScale = !job.Stop && !launches && !job.Type.startsWith('sys');
  const asks = (group) => {
    const total = (resource) => sum(group.Tasks.map((task) => task.Resources[resource] ?? 0));
    const cpu = [total('Cores') > 0 && plural(total('Cores'), 'core'), total('CPU') > 0 && megahertz(total('CPU'))];
    return [...cpu, megabytes(total('MemoryMB'))].filter(Boolean).join(' · ');
  };
  const progress = ({ Name }) => {
    const { Complete, Failed, Lost } = summaries[Name];
    const ended = Object.entries({ complete: Complete, failed: Failed, lost: Lost }).filter(([, count]) => count > 0);
    const past = ended.map(([word, count]) => `${number(count)} ${word}`).join(', ');
    return [breakdown(liveCounts([summaries[Name]])), past && h('div.second-line', `Ended so far: ${past}`)];
  };
  const columns = [
    column('Group', (group) => twoLines(group.Name, group.Tasks.map((task) => `${task.Name} (${task.Driver})`).join(', '))),
    !launches && column('Allocations', progress, 'wide'),
    column('Each asks for', asks, 'extra'),
    column('Count', (group) => h('span.tags', number(group.Count), canScale && button('Scale', () => scale(job, group), 'small')), 'end'),
  ];
  return card('Task groups', table(columns, job.TaskGroups.filter(({ Name }) => summaries[Name]), (group) => group.Name));
}

async function versionsTab({ get, job }) {
  const { Versions, Diffs } = (await get(path`job/${job.ID}/versions`, { diffs: true })).data;
  const versionCard = (version, position) => {
    const isCurrent = position === 0;
    const marks = [isCurrent && tag('current'), version.Stable && status('stable'), version.VersionTag && tag(version.VersionTag.Name)];
    const aside = [h('span.muted', timeAgo(version.SubmitTime)), !isCurrent && button('Revert to this', () => revert(job, version), 'small')];
    const change = Diffs?.[position];
    const oldest = version.Version === 0 ? 'The first version.' : 'The oldest version that is kept.';
    return card({ key: version.Version, title: [`Version ${version.Version}`, marks], aside }, change ? diff(change) : h('p.muted.inset', oldest));
  };
  return () => Versions.map(versionCard);
}

async function deploymentsTab({ get, job }) {
  const { data: deployments } = await get(path`job/${job.ID}/deployments`);
  const none = card({}, empty('No deployments', 'A service job makes one for each version that it rolls out.'));
  return () => (deployments.length > 0 ? deployments.slice(0, MAX_DEPLOYMENTS).map(deploymentCard) : none);
}

async function definitionTab({ get, job }) {
  const submission = await loadJobspec(get, job.ID, job.Namespace);
  const edit = !job.ParentID && h('a.button.small', { href: pageAddress('jobs/run', { job: job.ID, namespace: job.Namespace }) }, 'Edit');
  const json = codeBlock(JSON.stringify(job, null, 2));
  if (!submission) return () => card({ title: 'As JSON', aside: edit }, json);
  return () => [
    submission.isScaledSince && scaledNotice(),
    card({ title: 'Jobspec', aside: edit }, codeBlock(submission.Source)),
    card({}, h('details', h('summary', 'As JSON'), json)),
  ];
}
