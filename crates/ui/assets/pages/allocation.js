// One allocation: its tasks, what they use, what has happened to them, and their output.

import { allocAddress, serviceAddress } from '../lib/addresses.js';
import { optional, path, put } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { capital, hostPort, megabytes, megahertz, portRange, shortId, sum } from '../lib/format.js';
import { navigate, query, withQuery } from '../lib/router.js';
import { redraw } from '../lib/screen.js';
import { button, card, checkbox, empty, facts, notice, pageHeader, select, tabs, tag, timeAgo } from '../parts/blocks.js';
import { UsageHistory } from '../parts/charts.js';
import { ask } from '../parts/dialog.js';
import { timeline } from '../parts/events.js';
import { allocMarks } from '../parts/kinds.js';
import { allocLink, jobLink, nodeLink, pageLink } from '../parts/links.js';
import { Log } from '../parts/log.js';
import { protocolName } from '../parts/port-map.js';
import { allocStatus, hasEnded, status } from '../parts/status.js';
import { column, table, twoLines } from '../parts/table.js';

/** The node does not tell the servers of each check's result. */
const CHECKS_WAIT = '5s';

const logsAddress = (id, task) => `${allocAddress(id)}/${encodeURIComponent(task)}/logs`;
const tasksOf = (alloc) => alloc.Job.TaskGroups.find((group) => group.Name === alloc.TaskGroup).Tasks;

function readUsage({ ResourceUsage: { CpuStats, MemoryStats } }) {
  return { cpu: CpuStats.TotalTicks, memory: (MemoryStats.RSS || MemoryStats.Usage) / 2 ** 20 };
}

export function allocationPage({ id }, closing) {
  const usage = new UsageHistory(path`client/allocation/${id}/stats`, {}, readUsage, closing);
  const logs = logsTab(id, closing);
  return async ({ watch, get }, tab) => {
    const { data: alloc } = await watch(path`allocation/${id}`, { wait: CHECKS_WAIT });
    const names = tasksOf(alloc).map((task) => task.Name);
    const logged = /(^|\/)logs$/.test(tab) && (names.find((name) => tab === `${name}/logs`) ?? names[0]);
    const isRunning = alloc.ClientStatus === 'running';
    // A node that is out of reach must not take the rest of the page with it.
    const checks = isRunning && !logged ? await optional(get(path`allocation/${id}/checks`)).catch(() => null) : null;
    usage.isWanted = isRunning && !logged;
    logs.show(logged);
    return () => [
      pageHeader({
        trail: [pageLink('jobs', 'Jobs'), jobLink(alloc.JobID, alloc.Namespace)],
        title: alloc.Name,
        badges: [status(allocStatus(alloc)), allocMarks(alloc)],
        actions: allocActions(alloc),
      }),
      tabs(allocAddress(id), logged ? 'logs' : '', [['', 'Overview'], ['logs', 'Logs']]),
      logged ? logs.view(names) : overviewTab(alloc, isRunning && usage, Object.values(checks?.data ?? {})),
    ];
  };
}

function overviewTab(alloc, usage, checks) {
  const granted = Object.values(alloc.AllocatedResources.Tasks);
  const limits = { cpu: sum(granted.map((it) => it.Cpu.CpuShares)), memory: sum(granted.map((it) => it.Memory.MemoryMB)) };
  const ports = alloc.AllocatedResources.Shared.Ports;
  const events = taskEvents(alloc);
  return h('div.page',
    ending(alloc, events),
    card({}, facts({
      ID: h('span.id', { title: alloc.ID }, shortId(alloc.ID)),
      Node: nodeLink(alloc.NodeID, alloc.NodeName),
      Group: alloc.TaskGroup,
      'Job version': alloc.Job.Version,
      Address: alloc.NetworkStatus?.Address,
      Created: timeAgo(alloc.CreateTime),
      Replaces: alloc.PreviousAllocation && allocLink(alloc.PreviousAllocation),
      'Replaced by': alloc.NextAllocation && allocLink(alloc.NextAllocation),
    })),
    usage && usage.cards(limits),
    tasksCard(alloc),
    ports.length > 0 && !hasEnded(alloc) && portsCard(ports),
    checks.length > 0 && checksCard(checks, alloc.Namespace),
    card('Events', events.length > 0 ? timeline(events) : empty('No events yet', 'The node has not reported on it.')));
}

/** Why it has failed or was told to stop. */
function ending(alloc, events) {
  const cause = events.findLast((event) => event.isFailedExit) ?? events.findLast((event) => event.tone === 'bad');
  if (['failed', 'lost'].includes(alloc.ClientStatus)) {
    const title = alloc.ClientStatus === 'lost' ? 'This allocation was lost' : 'This allocation has failed';
    const stderr = cause?.isFailedExit && h('p', h('a', { href: `${logsAddress(alloc.ID, cause.task)}?type=stderr` }, 'Read its stderr'));
    return notice('bad', title, cause ? `${cause.title}: ${cause.text}` : alloc.DesiredDescription, stderr);
  }
  return alloc.DesiredDescription && notice('idle', capital(alloc.DesiredDescription));
}

function taskEvents({ TaskStates = {} }) {
  const hasSeveral = Object.keys(TaskStates).length > 1;
  const describe = (task, { Type, Time, DisplayMessage, FailsTask, ExitCode, DriverError }) => {
    const isFailedExit = (Type === 'Terminated' && ExitCode !== 0) || Boolean(DriverError);
    const tone = FailsTask || isFailedExit ? 'bad' : { Started: 'good', Restarting: 'warn', 'Alloc Unhealthy': 'warn' }[Type];
    return { time: Time, title: hasSeveral ? `${task}: ${Type}` : Type, text: DisplayMessage, tone, task, isFailedExit };
  };
  return Object.entries(TaskStates).flatMap(([task, state]) => state.Events.map((event) => describe(task, event)));
}

function tasksCard(alloc) {
  const stateOf = (task) => alloc.TaskStates?.[task.Name] ?? { State: 'pending', Restarts: 0 };
  const granted = ({ Name }) => {
    const { Cpu, Memory } = alloc.AllocatedResources.Tasks[Name];
    return `${megahertz(Cpu.CpuShares)} · ${megabytes(Memory.MemoryMB)}`;
  };
  const controls = (task) =>
    h('span.tags',
      h('a.button.small', { href: logsAddress(alloc.ID, task.Name) }, 'Logs'),
      stateOf(task).State === 'running' && button('Restart', () => restart(alloc, task.Name), 'small'));
  const columns = [
    column('Task', (task) => twoLines([task.Name, ' ', task.Lifecycle && tag(task.Lifecycle.Hook)], task.Driver)),
    column('State', (task) => status(stateOf(task).Failed ? 'failed' : stateOf(task).State)),
    column('Granted', granted, 'extra'),
    column('Started', (task) => stateOf(task).StartedAt && timeAgo(stateOf(task).StartedAt), 'extra'),
    column('Restarts', (task) => stateOf(task).Restarts, 'extra end'),
    column('Actions', controls, 'end'),
  ];
  return card('Tasks', table(columns, tasksOf(alloc), (task) => task.Name));
}

function portsCard(ports) {
  const address = ({ HostIP, Value, Count }) =>
    pageLink('ports', hostPort(HostIP, portRange(Value, Value + (Count ?? 1) - 1)), { port: Value });
  const columns = [
    column('Label', (port) => port.Label),
    column('Address', address, 'mono'),
    column('Protocol', (port) => protocolName(port.Protocol || 'both'), 'extra'),
    ports.some((port) => port.To > 0) && column('Mapped to', (port) => port.To || '', 'mono'),
  ];
  return card('Ports', table(columns, ports));
}

function checksCard(checks, namespace) {
  const columns = [
    column('Check', (check) => twoLines(h('a', { href: serviceAddress(check.Service, namespace) }, check.Service), check.Check)),
    column('Status', (check) => status({ success: 'passing', failure: 'critical' }[check.Status] ?? check.Status)),
    column('Output', (check) => check.Output, 'mono wide'),
  ];
  return card('Health checks', table(columns, checks, (check) => check.ID));
}

function logsTab(id, closing) {
  let [log, which, wraps] = [null, null, true];
  const change = (apply) => (event) => {
    apply(event.target.checked);
    redraw();
  };
  const go = (task, type) => navigate(`${logsAddress(id, task)}?type=${type}`, { replace: true });
  return {
    /** Follows a task's output, or with `false` none. */
    show(task) {
      const wanted = task && { task, type: query('type') === 'stderr' ? 'stderr' : 'stdout' };
      if (log?.key === JSON.stringify(wanted)) return;
      log?.close();
      [log, which] = wanted ? [new Log(id, wanted, closing), wanted] : [null, which];
    },
    view(tasks) {
      const stream = (type) => h('a', { href: withQuery({ type }), 'aria-current': type === which.type && 'true' }, type);
      const taskPicker = { 'aria-label': 'Task', onchange: ({ target }) => go(target.value, which.type) };
      return card({},
        h('div.toolbar',
          select(taskPicker, tasks.map((name) => [name, name]), which.task),
          h('nav.segments', { 'aria-label': 'Stream' }, stream('stdout'), stream('stderr')),
          checkbox('Follow', { checked: !log?.isPaused, onchange: change((isOn) => (log.isPaused = !isOn)) }),
          checkbox('Wrap lines', { checked: wraps, onchange: change((isOn) => (wraps = isOn)) })),
        log?.view(wraps));
    },
  };
}

function allocActions(alloc) {
  return [
    allocStatus(alloc) === 'running' && button('Restart', () => restart(alloc)),
    alloc.DesiredStatus === 'run' && !hasEnded(alloc) && button('Stop', () => stop(alloc), 'danger'),
  ];
}

function restart(alloc, task) {
  ask({
    title: `Restart ${task ?? alloc.Name}?`,
    body: h('p', task ? 'The task stops, and starts again in place.' : 'Its running tasks stop, and start again in place.'),
    verb: 'Restart',
    isDestructive: true,
    work: () => put(path`client/allocation/${alloc.ID}/restart`, { TaskName: task }),
    done: `${task ?? alloc.Name} is restarting.`,
  });
}

function stop(alloc) {
  ask({
    title: `Stop ${alloc.Name}?`,
    body: h('p', 'Its tasks stop, and the scheduler places a new allocation in its stead.'),
    verb: 'Stop allocation',
    isDestructive: true,
    work: () => put(path`allocation/${alloc.ID}/stop`, {}),
    done: `${alloc.Name} is stopping.`,
  });
}
