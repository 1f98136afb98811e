// The instances of one service.

import { splitName } from '../lib/addresses.js';
import { path } from '../lib/api.js';
import { hostPort } from '../lib/format.js';
import { query } from '../lib/router.js';
import { pageHeader, tags } from '../parts/blocks.js';
import { HEALTHS } from '../parts/kinds.js';
import { allocLink, jobLink, namespaceTag, nodeLink, pageLink } from '../parts/links.js';
import { loadList } from '../parts/list.js';
import { status } from '../parts/status.js';
import { column } from '../parts/table.js';

const INSTANCES = {
  noun: 'instances',
  statuses: HEALTHS,
  keyOf: (instance) => instance.ID,
  advice: 'No running allocation offers this service.',
  columns: [
    column('Address', ({ Address, Port }) => (Port ? hostPort(Address, Port) : Address), 'mono'),
    column('Health', (instance) => status(instance.Health)),
    column('Allocation', (instance) => allocLink(instance.AllocID)),
    column('Job', (instance) => jobLink(instance.JobID, instance.Namespace), 'extra'),
    column('Node', (instance) => nodeLink(instance.NodeID), 'extra'),
    column('Tags', (instance) => tags(instance.Tags), 'extra'),
  ],
};

export const servicePage = (params) => async ({ watch }) => {
  const { name, namespace } = splitName(params.service);
  const filter = HEALTHS.includes(query('status')) ? `Health == ${query('status')}` : '';
  const list = await loadList(watch, { ...INSTANCES, route: path`service/${name}` }, { namespace, filter });
  const summary = 'An instance is as healthy as its worst check. Its allocation shows their output.';
  return () => [pageHeader({ trail: [pageLink('services', 'Services')], title: name, badges: namespaceTag(namespace), summary }), list()];
};
