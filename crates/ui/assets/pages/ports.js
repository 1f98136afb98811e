// The ports in use throughout the cluster, and who has one of them.

import { nodeAddress } from '../lib/addresses.js';
import { path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { capital, plural, portRange } from '../lib/format.js';
import { query } from '../lib/router.js';
import { card, empty, pageHeader } from '../parts/blocks.js';
import { jobLink, pageLink } from '../parts/links.js';
import { PAGE_SIZE, pager, picker, searchBox } from '../parts/list.js';
import { isPort, LAST_PORT, portState, protocolName, STATES, takenPorts } from '../parts/port-map.js';
import { column, table } from '../parts/table.js';

export const portsPage = () => async ({ watch }) => {
  const port = query('port').trim();
  const page = { per_page: PAGE_SIZE, next_token: query('from') };
  const content = isPort(port) ? await whoHas(watch, Number(port), page) : await inUse(watch, port, page);
  const states = STATES.map((state) => [state, capital(state)]);
  return () => [
    pageHeader({ title: 'Ports', summary: 'What allocations hold and other programs listen on. Look up a port to see where it is reserved too.' }),
    card({}, h('div.toolbar', searchBox('Who has port…', 'port'), isPort(port) && picker('status', 'Any state', states)), content()),
  ];
};

async function inUse(watch, typed, page) {
  if (typed) return () => empty('That is not a port', `A port is a number from 1 to ${LAST_PORT}.`);
  const { data: ports, next } = await watch('ports', page);
  const held = ({ Allocations, Jobs }) =>
    Allocations > 0 && h('span.tags', Jobs.map((job) => h('span', jobLink(job.ID, job.Namespace))), h('span.muted', plural(Allocations, 'allocation')));
  const foreign = ({ Listeners, Programs }) =>
    Listeners > 0 && h('span.tags', Programs.join(', '), h('span.muted', plural(Listeners, 'socket')));
  const columns = [
    column('Port', ({ Port }) => pageLink('ports', Port, { port: Port }), 'id'),
    column(portState('held'), held),
    column(portState('foreign'), foreign),
  ];
  return () => [ports.length > 0 ? table(columns, ports, (it) => it.Port) : empty('No port is in use'), pager(next)];
}

/** "held on 4 nodes and reserved on 25 nodes" */
function tally(rows) {
  const ofState = ([state, some]) => `${state} on ${plural(new Set(some.map((row) => row.node)).size, 'node')}`;
  return new Intl.ListFormat('en').format(Object.entries(Object.groupBy(rows, (row) => row.state)).map(ofState));
}

async function whoHas(watch, port, page) {
  const status = query('status');
  const { data: nodes, next } = await watch(path`port/${port}`, { ...page, status });
  const rowsOf = (node) =>
    node.Addresses.flatMap((address) => takenPorts(address, { first: port, last: port }).map((taken) => ({ node, address, ...taken })));
  const rows = nodes.flatMap(rowsOf).filter((row) => !status || row.state === status);
  rows.sort((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state));
  const columns = [
    column('Node', ({ node }) => h('a', { href: `${nodeAddress(node.NodeID)}/ports` }, node.NodeName), 'name'),
    column('Address', ({ address }) => h('span.tags', h('span.id', address.Address), h('span.muted', address.Networks.map((it) => it.Name).join(', '))), 'extra'),
    column('State', ({ state }) => portState(state)),
    column('Ports', ({ first, last, protocol }) => [h('span.id', portRange(first, last)), h('span.muted', ` ${protocolName(protocol)}`)], 'extra'),
    column('By', ({ by }) => by),
  ];
  const nobody = status ? empty(`Port ${port} is ${status} on no node`) : empty(`Nobody has port ${port}`, 'It is free on every node.');
  const summary = !next && !page.next_token && !status && `Port ${port} is ${tally(rows)}. Elsewhere it is free.`;
  return () => [rows.length > 0 ? [summary && h('p.inset', summary), table(columns, rows)] : nobody, pager(next)];
}
