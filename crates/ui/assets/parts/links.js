// Links to things, by their names.

import { allocAddress, jobAddress, nodeAddress, pageAddress } from '../lib/addresses.js';
import { h } from '../lib/dom.js';
import { shortId } from '../lib/format.js';
import { icon } from './icons.js';

export const pageLink = (page, text, parameters) => h('a', { href: pageAddress(page, parameters) }, text);
export const allocLink = (id) => h('a.id', { href: allocAddress(id) }, shortId(id));
export const nodeLink = (id, name) => h('a', { href: nodeAddress(id), class: !name && 'id' }, name || shortId(id));
export const jobLink = (id, namespace) => [h('a', { href: jobAddress(id, namespace) }, id), namespaceTag(namespace)];

/** Most clusters have only the default one, so that goes without saying. */
export function namespaceTag(namespace) {
  return namespace !== 'default' && h('span.tag.namespace', { title: 'Namespace' }, namespace);
}

/** The address is a user's, so anything but HTTP stays text. */
export function outsideLink(address, text) {
  if (!/^https?:\/\//i.test(address)) return h('span', `${text} (${address})`);
  return h('a.outside', { href: address, target: '_blank', rel: 'noopener noreferrer' }, icon('outside'), text);
}
