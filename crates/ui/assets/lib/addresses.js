// The addresses of the pages. Where Nomad's UI has the page too they are the same, since tools print them.

import { queryString } from './api.js';
import { query, ROOT } from './router.js';

const escape = encodeURIComponent;
const inNamespace = (name, namespace) => `${escape(name)}@${escape(namespace)}`;

export const pageAddress = (page, parameters = {}) => ROOT + page + queryString(parameters);
export const jobAddress = (id, namespace) => `${ROOT}jobs/${inNamespace(id, namespace)}`;
export const allocAddress = (id) => `${ROOT}allocations/${escape(id)}`;
export const nodeAddress = (id) => `${ROOT}clients/${escape(id)}`;
export const serviceAddress = (name, namespace) => `${ROOT}services/${inNamespace(name, namespace)}`;
export const variableAddress = (path, namespace) =>
  `${ROOT}variables/var/${inNamespace(path, namespace).replaceAll('%2F', '/')}`;

/** Reads `NAME@NAMESPACE`, or a name alone. */
export function splitName(text) {
  const at = text.lastIndexOf('@');
  if (at < 0) return { name: text, namespace: query('namespace') || 'default' };
  return { name: text.slice(0, at), namespace: text.slice(at + 1) };
}
