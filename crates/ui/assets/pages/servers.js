// The servers, and which of them leads.

import { h } from '../lib/dom.js';
import { hostPort } from '../lib/format.js';
import { card, notice, pageHeader, tag } from '../parts/blocks.js';
import { status } from '../parts/status.js';
import { column, table } from '../parts/table.js';

const rpcAddress = ({ Tags }) => hostPort(Tags.rpc_addr, Tags.port);

/** Neither route blocks, so this page is polled. */
export const serversPage = () => async ({ get }) => {
  const [{ data: { Members } }, { data: leader }] = await Promise.all([get('agent/members'), get('status/leader', { stale: true })]);
  const columns = [
    column('Server', (server) => h('span.tags', h('b', server.Name), rpcAddress(server) === leader && tag('leader'))),
    column('Status', (server) => status(server.Status)),
    column('RPC address', rpcAddress, 'mono extra'),
    column('Datacenter', (server) => server.Tags.dc, 'extra'),
  ];
  return () => [
    pageHeader({ title: 'Servers' }),
    !leader && notice('bad', 'There is no leader', 'Nothing can be changed until most of the servers reach each other.'),
    card({}, table(columns, Members, (server) => server.Name)),
  ];
};
