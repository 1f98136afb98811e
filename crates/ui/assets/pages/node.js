// One node, in tabs.

import { nodeAddress } from '../lib/addresses.js';
import { path, put } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { number, plural, portRange, shortId } from '../lib/format.js';
import { query } from '../lib/router.js';
import { button, card, checkbox, empty, facts, field, notice, pageHeader, select, tabs, tag, timeAgo } from '../parts/blocks.js';
import { loadMeters, UsageHistory } from '../parts/charts.js';
import { act, ask } from '../parts/dialog.js';
import { timeline } from '../parts/events.js';
import { explain } from '../parts/failure.js';
import { ALLOCATIONS, NODES, without } from '../parts/kinds.js';
import { pageLink } from '../parts/links.js';
import { loadList, narrow, searchBox } from '../parts/list.js';
import { isPort, portMap, portState, protocolName, STATES, takenPorts } from '../parts/port-map.js';
import { nodeStatus, status } from '../parts/status.js';
import { column, keyValueTable, table } from '../parts/table.js';

const TABS = [['', 'Overview'], ['ports', 'Ports'], ['attributes', 'Attributes'], ['events', 'Events']];
const MAX_PORT_ROWS = 100;
const ITS_ALLOCATIONS = { ...without(ALLOCATIONS, 'Node'), advice: 'Nothing is placed on this node.' };
/** In minutes. The API takes 0 for none, and anything below for one that has passed. */
const DRAIN_DEADLINES = [['60', '1 hour'], ['10', '10 minutes'], ['240', '4 hours'], ['0', 'None'], ['-1', 'Stop everything at once']];

const readUsage = (stats) => ({ cpu: stats.CPUTicksConsumed, memory: stats.Memory.Used / 2 ** 20 });

export function nodePage({ id }, closing) {
  const usage = new UsageHistory('client/stats', { node_id: id }, readUsage, closing);
  return async ({ watch, get }, askedTab) => {
    // Its ports change with the node and with its allocations.
    const { data: ports } = await watch(path`node/${id}/ports`);
    const { data: node } = await get(path`node/${id}`);
    const tab = TABS.some(([id]) => id === askedTab) ? askedTab : '';
    usage.isWanted = !tab && node.Status === 'ready';
    const others = { ports: () => portsTab(ports), attributes: () => attributesTab(node), events: () => eventsTab(node) };
    const content = others[tab] ?? (await overviewTab(get, node, usage));
    return () => [
      pageHeader({ trail: [pageLink('clients', 'Nodes')], title: node.Name, badges: status(nodeStatus(node)), actions: nodeActions(node) }),
      tabs(nodeAddress(id), tab, TABS),
      h('div.page', { key: tab }, content()),
    ];
  };
}

async function overviewTab(get, node, usage) {
  const denied = (error) => (error.status === 403 ? ({ title }) => card(title, empty('Not allowed', explain(error))) : Promise.reject(error));
  const [{ data: [stub] }, allocs] = await Promise.all([
    get(NODES.route, { prefix: node.ID, load: true }),
    loadList(get, ITS_ALLOCATIONS, { node: node.ID, namespace: '*' }).catch(denied),
  ]);
  const { Cpu, Memory } = node.NodeResources;
  const drivers = Object.entries(node.Drivers).filter(([, driver]) => driver.Detected);
  return () => [
    condition(node),
    card({}, facts({
      ID: h('span.id', { title: node.ID }, shortId(node.ID)),
      Address: h('span.id', node.HTTPAddr),
      Datacenter: node.Datacenter,
      Pool: node.NodePool,
      Class: node.NodeClass,
      Cores: Cpu.TotalCpuCores,
      Drivers: h('span.tags', drivers.map(([name, driver]) => (driver.Healthy ? tag(name) : status('unhealthy', `${name}: unhealthy`)))),
    })),
    stub && card({ title: 'Capacity', aside: h('span.muted', `Held by ${plural(stub.Load.Allocations, 'allocation')}`) }, loadMeters(stub.Load)),
    node.Status === 'ready' && usage.cards({ cpu: Cpu.CpuShares, memory: Memory.MemoryMB }),
    allocs({ title: 'Allocations' }),
  ];
}

function condition({ Status, StatusUpdatedAt, DrainStrategy: drain, SchedulingEligibility }) {
  if (Status !== 'ready') return notice('bad', `This node is ${Status}`, 'It stopped sending heartbeats ', timeAgo(StatusUpdatedAt * 1e9), '.');
  if (drain) return notice('warn', 'This node is draining', drain.ForceDeadline ? ['What is left is stopped ', timeAgo(drain.ForceDeadline), '.'] : 'There is no deadline.');
  return SchedulingEligibility !== 'eligible' && notice('warn', 'This node is ineligible', 'Nothing new is placed on it.');
}

function portsTab({ Addresses, NetworksWithoutAddress }) {
  const [first, last = first] = query('port').trim().split(/\s*[-–]\s*/);
  const within = isPort(first) && isPort(last) ? { first: Number(first), last: Number(last) } : undefined;
  return [
    h('div.toolbar', searchBox('A port, or a range: 8000-8100', 'port'), h('div.legend', [...STATES, 'free'].map(portState))),
    NetworksWithoutAddress.map((name) => notice('warn', `The network ${name} has no address`, 'Jobs that need it wait until one appears.')),
    Addresses.map((address) => addressCard(address, within)),
  ];
}

function addressCard(address, within) {
  const taken = takenPorts(address, within);
  const columns = [
    column('Port', ({ first, last }) => pageLink('ports', portRange(first, last), { port: first }), 'id'),
    column('State', ({ state }) => portState(state)),
    column('Protocol', ({ protocol }) => protocolName(protocol), 'extra'),
    column('By', ({ by }) => by, 'wide'),
  ];
  const isOne = within && within.first === within.last;
  const allFree = within ? `${isOne ? 'Port' : 'Every port in'} ${portRange(within.first, within.last)} is free` : 'Every port is free';
  const aside = h('span.muted', address.Interface || 'No longer on the node');
  return card({ key: address.Address, title: [h('span.mono', address.Address), address.Networks.map(({ Name }) => tag(Name))], aside },
    portMap(address, ({ first, last }) => narrow({ port: portRange(first, last) })),
    taken.length > 0 ? table(columns, taken.slice(0, MAX_PORT_ROWS)) : empty(allFree),
    taken.length > MAX_PORT_ROWS && h('p.muted.inset', `${number(taken.length - MAX_PORT_ROWS)} more. Click a cell, or type a range.`));
}

function attributesTab({ Meta, Attributes, HostVolumes }) {
  const text = query('search').trim().toLowerCase();
  const section = (title, values) => {
    const matching = Object.entries(values).filter((pair) => pair.join(' ').toLowerCase().includes(text));
    return matching.length > 0 && card({ title, key: title }, keyValueTable(Object.fromEntries(matching)));
  };
  const volumes = Object.values(HostVolumes).map(({ Name, Path, ReadOnly }) => [Name, ReadOnly ? `${Path} (read-only)` : Path]);
  const sections = [section('Meta', Meta), section('Host volumes', Object.fromEntries(volumes)), section('Attributes', Attributes)];
  return [h('div.toolbar', searchBox('Search attributes')), sections.some(Boolean) ? sections : card({}, empty('No attributes match'))];
}

function eventsTab({ Events }) {
  const details = (values) => Object.entries(values).map(([key, value]) => `${key}: ${value}`);
  const describe = (event) => ({ time: event.Timestamp, title: event.Message, text: [event.Subsystem, ...details(event.Details)].join(' · ') });
  return card({}, Events.length > 0 ? timeline(Events.map(describe)) : empty('No events'));
}

function nodeActions(node) {
  const isEligible = node.SchedulingEligibility === 'eligible';
  const Eligibility = isEligible ? 'ineligible' : 'eligible';
  const toggle = () => act(() => put(path`node/${node.ID}/eligibility`, { Eligibility }), `${node.Name} is ${Eligibility}.`);
  const cancel = () => act(() => put(path`node/${node.ID}/drain`, { MarkEligible: true }), `The drain of ${node.Name} is cancelled.`);
  if (node.Drain) return button('Cancel drain', cancel);
  return [button(`Make ${Eligibility}`, toggle), button('Drain', () => drain(node), 'danger')];
}

function drain(node) {
  ask({
    title: `Drain ${node.Name}?`,
    body: [
      h('p', 'Its allocations move to other nodes, and nothing new is placed on it.'),
      field('Deadline', select({ name: 'minutes' }, DRAIN_DEADLINES, '60'), 'What has not moved by then is stopped.'),
      checkbox('Leave system jobs running', { name: 'keepsSystemJobs' }),
    ],
    verb: 'Drain node',
    isDestructive: true,
    work: (fields) => {
      const DrainSpec = { Deadline: fields.get('minutes') * 60e9, IgnoreSystemJobs: fields.has('keepsSystemJobs') };
      return put(path`node/${node.ID}/drain`, { DrainSpec });
    },
    done: `${node.Name} is draining.`,
  });
}
