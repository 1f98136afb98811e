// A deployment's progress, and steering it.

import { path, put } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { number, plural, sum } from '../lib/format.js';
import { button, card, tag, timeAgo } from './blocks.js';
import { act, ask } from './dialog.js';
import { status, statusBar, statusCounts } from './status.js';
import { column, table } from './table.js';

export const isUnderWay = (deployment) => ['running', 'paused'].includes(deployment.Status);
const deploymentStatus = ({ Status }) => status(Status === 'running' ? 'deploying' : Status);

const awaitsPromotion = (group) => group.DesiredCanaries > 0 && !group.Promoted;

/** Whether its canaries are healthy, and nothing but a person is waited for. */
export function needsPromotion({ Status, TaskGroups }) {
  const waiting = Object.values(TaskGroups).filter(awaitsPromotion);
  const areHealthy = waiting.every((group) => group.HealthyAllocs >= group.DesiredCanaries);
  return Status === 'running' && areHealthy && waiting.some((group) => !group.AutoPromote);
}

/** A bar of these groups' new allocations, against all that are wanted. */
export function rollout(groups) {
  const total = (name) => sum(groups.map((group) => group[name]));
  const [healthy, unhealthy, wanted] = ['HealthyAllocs', 'UnhealthyAllocs', 'DesiredTotal'].map(total);
  const counts = { healthy, starting: Math.max(0, total('PlacedAllocs') - healthy - unhealthy), unhealthy };
  return h('span.breakdown', statusBar(counts, wanted), h('span.counts', statusCounts(counts), h('span', `${number(wanted)} wanted`)));
}

export function deploymentCard(deployment) {
  const { ID, JobVersion, StatusDescription, TaskGroups } = deployment;
  const isActive = isUnderWay(deployment);
  const canaries = (group) =>
    group.DesiredCanaries > 0 && tag(group.Promoted ? 'promoted' : plural(group.DesiredCanaries, 'canary', 'canaries'));
  const deadline = ([, group]) => group.RequireProgressBy && timeAgo(group.RequireProgressBy);
  const columns = [
    column('Group', ([name, group]) => h('span.tags', name, canaries(group))),
    column('Progress', ([, group]) => rollout([group]), 'wide'),
    isActive && Object.values(TaskGroups).some((group) => group.RequireProgressBy) && column('Deadline', deadline, 'extra end'),
  ];
  const title = [`Deployment of version ${JobVersion}`, deploymentStatus(deployment)];
  return card({ key: ID, title, aside: isActive ? controls(deployment) : h('span.muted', timeAgo(deployment.ModifyTime)) },
    StatusDescription !== 'Deployment is running' && h('p.inset', StatusDescription),
    table(columns, Object.entries(TaskGroups), ([name]) => name));
}

function controls({ ID, JobID, JobVersion, Status, TaskGroups }) {
  const groups = Object.values(TaskGroups);
  const isPaused = Status === 'paused';
  const pause = () =>
    act(() => put(path`deployment/pause/${ID}`, { Pause: !isPaused }), `The deployment is ${isPaused ? 'resumed' : 'paused'}.`);
  const promote = () =>
    ask({
      title: `Promote the canaries of ${JobID}?`,
      body: h('p', `The other allocations are then replaced with version ${JobVersion}.`),
      verb: 'Promote',
      work: () => put(path`deployment/promote/${ID}`, { All: true }),
      done: 'The canaries are promoted.',
    });
  const reverts = groups.some((group) => group.AutoRevert);
  const fail = () =>
    ask({
      title: `Fail the deployment of ${JobID}?`,
      body: h('p', 'No more allocations are updated.', reverts && ' The job goes back to its last stable version.'),
      verb: 'Fail deployment',
      isDestructive: true,
      work: () => put(path`deployment/fail/${ID}`, {}),
      done: 'The deployment is marked as failed.',
    });
  return [
    groups.some(awaitsPromotion) && button('Promote', promote, 'small primary'),
    button(isPaused ? 'Resume' : 'Pause', pause, 'small'),
    button('Fail', fail, 'small danger'),
  ];
}
