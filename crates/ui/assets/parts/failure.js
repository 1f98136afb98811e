// What stands in for a page that cannot be shown.

import { ApiError } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { capital } from '../lib/format.js';
import { session } from '../lib/session.js';
import { settings } from '../lib/settings.js';
import { icon } from './icons.js';
import { pageLink } from './links.js';
import { signInForm } from './sign-in-form.js';

/** The API's refusals, as sentences. */
export function explain({ status, message }) {
  const isDenial = status === 403 && message.startsWith('this needs');
  return isDenial ? `Permission denied: ${message}.` : capital(message);
}

export function failure(error) {
  const panel = (symbol, title, ...body) => h('div.failure', { key: title }, icon(symbol), h('h1', title), body);
  const reason = h('p', explain(error));
  if (error.status === 403 && settings.hasAcls) {
    if (!session()) return panel('variables', 'Sign in', h('p', 'This cluster asks for an ACL token.'), signInForm());
    const title = error.message.startsWith('this needs') ? 'Not allowed' : 'Your token is no longer valid';
    return panel('variables', title, reason, signInForm());
  }
  if (error.status === 404) return panel('search', 'Not found', reason, pageLink('', 'Go to the overview'));
  if (error.status >= 400 && error.status < 429) return panel('warn', 'This cannot be shown', reason);
  return panel('warn', 'No answer from the cluster', reason, h('p', 'Trying again…'));
}

export const missingPage = () => async () => () => failure(new ApiError(404, 'There is no page at this address.'));
