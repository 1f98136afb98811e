// The first few matches of every kind.

import { optional } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { capital } from '../lib/format.js';
import { query } from '../lib/router.js';
import { card, empty, pageHeader } from '../parts/blocks.js';
import { ALLOCATIONS, JOBS, NODES, SERVICES, VARIABLES } from '../parts/kinds.js';
import { pageLink } from '../parts/links.js';
import { searchBox } from '../parts/list.js';
import { isPort } from '../parts/port-map.js';
import { table } from '../parts/table.js';

const KINDS = { jobs: JOBS, clients: NODES, services: SERVICES, variables: VARIABLES, allocations: ALLOCATIONS };
const MATCHES = 5;

export const searchPage = () => async ({ watch, get }) => {
  const search = query('search').trim();
  // It hardly ever changes, so this paces a page that is costly and need not be live.
  await watch('namespaces');
  const find = async ([page, kind]) => {
    const { data: rows, next } = await optional(get(kind.route, { ...kind.query, search, namespace: '*', per_page: MATCHES }));
    const heading = { key: page, title: capital(kind.noun), aside: next && pageLink(page, 'All matches', { search }) };
    return rows?.length > 0 && card(heading, table(kind.columns, rows, kind.keyOf));
  };
  const cards = search ? await Promise.all(Object.entries(KINDS).map(find)) : [];
  const ofPort = isPort(search) && card({}, h('p.inset', pageLink('ports', `Who has port ${search}?`, { port: search })));
  const nothing = empty(search ? 'Nothing matches' : 'What are you looking for?', 'Type part of a name, an ID or an address, or a port.');
  return () => [
    pageHeader({ title: 'Search' }),
    h('div.toolbar', searchBox('Search everything')),
    ofPort,
    cards.some(Boolean) ? cards : !ofPort && card({}, nothing),
  ];
};
