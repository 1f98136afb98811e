// What can be done to a job.

import { pageAddress } from '../lib/addresses.js';
import { optional, path, put, remove, request } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { plural } from '../lib/format.js';
import { navigate } from '../lib/router.js';
import { button, field } from '../parts/blocks.js';
import { ask } from '../parts/dialog.js';
import { PAGE_SIZE } from '../parts/list.js';
import { isLauncher, liveCounts } from '../parts/status.js';

const scopeOf = (job) => ({ namespace: job.Namespace });

export function jobActions(job, summary) {
  const launches = isLauncher(job) && !job.Stop;
  const { running } = liveCounts(Object.values(summary.Summary));
  const hasEnded = job.Stop || job.Status === 'dead';
  return [
    launches && job.Periodic && button('Launch now', () => launch(job), 'primary'),
    launches && job.ParameterizedJob && button('Dispatch', () => dispatch(job), 'primary'),
    job.Stop && button('Start', () => start(job), 'primary'),
    !job.ParentID && h('a.button', { href: pageAddress('jobs/run', { job: job.ID, ...scopeOf(job) }) }, 'Edit'),
    !hasEnded && running > 0 && button('Restart', () => restart(job, running)),
    hasEnded ? button('Purge', () => purge(job), 'danger') : button('Stop', () => stop(job), 'danger'),
  ];
}

function stop(job) {
  ask({
    title: `Stop ${job.ID}?`,
    body: h('p', isLauncher(job) ? 'It launches no more jobs.' : 'All of its allocations stop.', ' You can start it again.'),
    verb: 'Stop job',
    isDestructive: true,
    work: () => remove(path`job/${job.ID}`, scopeOf(job)),
    done: `${job.ID} is stopping.`,
  });
}

function purge(job) {
  ask({
    title: `Purge ${job.ID}?`,
    body: h('p', 'The job and all of its versions are removed. This cannot be undone.'),
    verb: 'Purge job',
    isDestructive: true,
    work: async () => {
      await remove(path`job/${job.ID}`, { ...scopeOf(job), purge: true });
      navigate(pageAddress('jobs'));
    },
    done: `${job.ID} is purged.`,
  });
}

function start(job) {
  ask({
    title: `Start ${job.ID}?`,
    body: h('p', 'It runs again as it was when it was stopped.'),
    verb: 'Start job',
    work: async () => {
      const { data: Submission } = await optional(request('GET', path`job/${job.ID}/submission`, { query: scopeOf(job) }));
      const ifUnchanged = { EnforceIndex: true, JobModifyIndex: job.JobModifyIndex };
      await put('jobs', { Job: { ...job, Stop: false }, Submission, ...ifUnchanged }, scopeOf(job));
    },
    done: `${job.ID} is starting.`,
  });
}

function restart(job, count) {
  ask({
    title: `Restart ${job.ID}?`,
    body: h('p', `The tasks of ${plural(count, 'allocation')} restart in place, one allocation after another, `,
      'without waiting for health checks. Cancel leaves the rest as they are.'),
    verb: 'Restart job',
    isDestructive: true,
    work: async (_, closed) => {
      const query = { ...scopeOf(job), job: job.ID, status: 'running', reverse: true, per_page: PAGE_SIZE };
      do {
        const { data: allocs, next } = await request('GET', 'allocations', { query });
        for (const alloc of allocs.filter((alloc) => alloc.DesiredStatus === 'run')) {
          if (closed.aborted) throw new Error('The restart was cancelled part of the way.');
          await put(path`client/allocation/${alloc.ID}/restart`, {});
        }
        query.next_token = next;
      } while (query.next_token);
    },
    done: `${job.ID} is restarted.`,
  });
}

function launch(job) {
  ask({
    title: `Launch ${job.ID} now?`,
    body: h('p', 'It runs once, outside of its schedule.'),
    verb: 'Launch',
    work: () => put(path`job/${job.ID}/periodic/force`, {}, scopeOf(job)),
    done: `${job.ID} is launched.`,
  });
}

function dispatch(job) {
  const { Payload, MetaRequired, MetaOptional } = job.ParameterizedJob;
  const keys = [...(MetaRequired ?? []), ...(MetaOptional ?? [])];
  const metaField = (key) => {
    const required = MetaRequired?.includes(key);
    return field(key, h('input', { name: `meta.${key}`, required, placeholder: job.Meta?.[key] }), !required && 'Optional');
  };
  const payloadField = field('Payload', h('textarea', { name: 'payload', rows: 4, required: Payload === 'required' }));
  ask({
    title: `Dispatch ${job.ID}`,
    body: [keys.map(metaField), Payload !== 'forbidden' && payloadField],
    verb: 'Dispatch',
    work: (fields) => {
      const meta = keys.map((key) => [key, fields.get(`meta.${key}`)]).filter(([, value]) => value);
      const bytes = Array.from(new TextEncoder().encode(fields.get('payload') ?? ''), (byte) => String.fromCharCode(byte));
      return put(path`job/${job.ID}/dispatch`, { Meta: Object.fromEntries(meta), Payload: btoa(bytes.join('')) }, scopeOf(job));
    },
    done: `${job.ID} is dispatched.`,
  });
}

export function scale(job, { Name, Count, Scaling }) {
  const bounds = { min: Scaling?.Min ?? 0, max: Scaling?.Max };
  const input = h('input', { name: 'count', type: 'number', required: true, value: Count, ...bounds });
  ask({
    title: `Scale ${Name}`,
    body: field('Count', input, `It is ${Count} now.${Scaling ? ` Its policy allows ${bounds.min} to ${bounds.max}.` : ''}`),
    verb: 'Scale',
    work: (fields) => {
      const body = { Target: { Group: Name }, Count: Number(fields.get('count')), Message: 'Scaled in the web UI' };
      return put(path`job/${job.ID}/scale`, body, scopeOf(job));
    },
    done: `${Name} is scaled.`,
  });
}

export function revert(job, { Version }) {
  ask({
    title: `Revert ${job.ID} to version ${Version}?`,
    body: h('p', `It is submitted again as version ${job.Version + 1}, and replaces what runs now.`),
    verb: 'Revert',
    isDestructive: true,
    work: () => put(path`job/${job.ID}/revert`, { JobVersion: Version, EnforcePriorVersion: job.Version }, scopeOf(job)),
    done: `${job.ID} is reverted to version ${Version}.`,
  });
}
