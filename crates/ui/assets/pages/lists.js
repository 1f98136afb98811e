// The pages that are one list.

import { pageAddress } from '../lib/addresses.js';
import { h } from '../lib/dom.js';
import { capital } from '../lib/format.js';
import { query } from '../lib/router.js';
import { pageHeader } from '../parts/blocks.js';
import { ALLOCATIONS, EVALUATIONS, JOBS, NODES, SERVICES, VARIABLES } from '../parts/kinds.js';
import { loadList, picker } from '../parts/list.js';

const newButton = (page, text) => h('a.button.primary', { href: pageAddress(page) }, text);

/** A list over all namespaces, or the one that is picked. `scopeOf` gives more parameters for its request. */
function namespacedPage(kind, { actions, scopeOf } = {}) {
  return (params) => async ({ watch, get }) => {
    const list = await loadList(watch, kind, { namespace: query('namespace') || '*', ...scopeOf?.(params) });
    const { data: namespaces } = await get('namespaces');
    const options = namespaces.map(({ Name }) => [Name, Name]);
    return () => [
      pageHeader({ title: capital(kind.noun), actions }),
      list({ controls: options.length > 1 && picker('namespace', 'All namespaces', options) }),
    ];
  };
}

export const jobsPage = namespacedPage(JOBS, {
  actions: newButton('jobs/run', 'Run a job'),
  // What periodic and parameterized jobs launch would drown the rest, so it shows only when looked for.
  scopeOf: () => ({ children: Boolean(query('search') || query('status')) }),
});

export const variablesPage = namespacedPage(VARIABLES, {
  actions: newButton('variables/new', 'New variable'),
  scopeOf: ({ prefix }) => ({ prefix }),
});

export const evaluationsPage = namespacedPage(EVALUATIONS, { scopeOf: () => ({ prefix: query('currentEval') }) });
export const allocationsPage = namespacedPage(ALLOCATIONS);
export const servicesPage = namespacedPage(SERVICES);

export const nodesPage = () => async ({ watch }) => {
  const list = await loadList(watch, NODES);
  return () => [pageHeader({ title: 'Nodes' }), list()];
};
