// Starts the UI, and says which page has which address.

import { put } from './lib/api.js';
import { navigate, onNavigation, query, withQuery } from './lib/router.js';
import { refresh, start } from './lib/screen.js';
import { askOtherTabs, onSessionChange, signIn } from './lib/session.js';
import { settings } from './lib/settings.js';
import { applyTheme } from './lib/theme.js';
import { allocationPage } from './pages/allocation.js';
import { jobPage } from './pages/job.js';
import { allocationsPage, evaluationsPage, jobsPage, nodesPage, servicesPage, variablesPage } from './pages/lists.js';
import { nodePage } from './pages/node.js';
import { overviewPage } from './pages/overview.js';
import { portsPage } from './pages/ports.js';
import { runPage } from './pages/run.js';
import { searchPage } from './pages/search.js';
import { serversPage } from './pages/servers.js';
import { servicePage } from './pages/service.js';
import { signInPage } from './pages/sign-in.js';
import { newVariablePage, variablePage } from './pages/variable.js';
import { toast } from './parts/dialog.js';
import { missingPage } from './parts/failure.js';
import { drawShell, listenForShortcuts } from './parts/shell.js';

/** The first that matches counts. Some names are Nomad's, and lead to the nearest page that there is. */
const ROUTES = [
  [/^(topology)?$/, overviewPage],
  [/^jobs$/, jobsPage],
  [/^jobs\/run$/, runPage],
  [/^jobs\/(?<job>.+@[^/]+|[^/]+)(\/(?<tab>.*))?$/, jobPage],
  [/^allocations$/, allocationsPage],
  [/^allocations\/(?<id>[^/]+)(\/(?<tab>.*))?$/, allocationPage],
  [/^(clients|nodes)$/, nodesPage],
  [/^(clients|nodes)\/(?<id>[^/]+)(\/(?<tab>.*))?$/, nodePage],
  [/^services$/, servicesPage],
  [/^services\/(?<service>.+)$/, servicePage],
  [/^ports$/, portsPage],
  [/^variables(\/path\/(?<prefix>.*))?$/, variablesPage],
  [/^variables\/new$/, newVariablePage],
  [/^variables\/var\/(?<variable>.+)$/, variablePage],
  [/^evaluations$/, evaluationsPage],
  [/^servers(\/.*)?$/, serversPage],
  [/^search$/, searchPage],
  [/^settings\/tokens$/, signInPage],
  [/^/, missingPage],
];

/** `berth ui -authenticate` puts one in the address. */
async function spendOneTimeToken(secret) {
  navigate(withQuery({ ott: '' }), { replace: true });
  try {
    signIn((await put('acl/token/onetime/exchange', { OneTimeSecretID: secret })).Token);
  } catch (error) {
    toast(`The link did not sign you in: ${error.message}`, 'bad');
  }
}

applyTheme();
if (query('ott')) await spendOneTimeToken(query('ott'));
if (settings.hasAcls) await askOtherTabs();
start(ROUTES, drawShell);
onNavigation(refresh);
onSessionChange(refresh);
listenForShortcuts();
refresh();
