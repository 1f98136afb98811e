// The address, which holds all that says what is shown: the page, its tab, the search and the place in a list.

import { queryString } from './api.js';

export const ROOT = '/ui/';

let listener = () => {};

export const query = (name) => new URLSearchParams(location.search).get(name) ?? '';

export function navigate(address, { replace = false, state = null } = {}) {
  history[replace ? 'replaceState' : 'pushState'](state, '', address);
  listener();
}

/** This page's address with some parameters changed. */
export function withQuery(changes) {
  return location.pathname + queryString({ ...Object.fromEntries(new URLSearchParams(location.search)), ...changes });
}

/** Calls back whenever the address changes. Links within the UI no longer load a document. */
export function onNavigation(callback) {
  listener = callback;
  addEventListener('popstate', callback);
  addEventListener('click', (event) => {
    const link = event.target.closest('a[href]');
    const isPlain = !(event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
    if (!isPlain || !link?.getAttribute('href').startsWith(ROOT)) return;
    event.preventDefault();
    navigate(link.href, { replace: link.href === location.href });
  });
}
