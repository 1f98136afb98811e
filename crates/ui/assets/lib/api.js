// The agent's HTTP API.

import { token } from './session.js';

/** Longer than any blocking query of these pages waits. */
const PATIENCE_MS = 40_000;

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** A template tag that escapes each value as one segment: path`job/${id}/plan`. */
export function path(parts, ...values) {
  // A browser resolves these even when they are escaped, which would name another route.
  const dots = values.find((value) => value === '.' || value === '..');
  if (dots) throw new ApiError(400, `A browser cannot ask for the name "${dots}". Use the command line.`);
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** Starts with `?`, and leaves out what is empty. */
export function queryString(query) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => (value ?? '') !== '')).toString();
  return text && `?${text}`;
}

/**
 * Resolves once a good answer has begun, so its body may be a stream.
 * @param {{query?: object, body?: object, signal?: AbortSignal, secret?: string}} options
 */
export async function open(method, route, { query = {}, body, signal, secret = token() } = {}) {
  const headers = new Headers(secret ? { 'X-Nomad-Token': secret } : {});
  if (body) headers.set('Content-Type', 'application/json');
  const request = { method, headers, signal, body: body && JSON.stringify(body), cache: 'no-store' };
  const response = await fetch(`/v1/${route}${queryString(query)}`, request).catch(unanswered);
  if (response.ok) return response;
  const text = response.headers.get('X-Berth-Denied') ?? (await response.text().catch(unanswered));
  throw new ApiError(response.status, text || `The agent answered with status ${response.status}.`);
}

function unanswered() {
  throw new ApiError(0, 'The agent does not answer.');
}

/** @returns {Promise<{data: any, index: string | null, next: string}>} `next` is the token of the next page */
export async function request(method, route, options = {}) {
  const signal = AbortSignal.any([options.signal, AbortSignal.timeout(PATIENCE_MS)].filter(Boolean));
  const response = await open(method, route, { ...options, signal });
  const text = await response.text().catch(unanswered);
  // A browser reads a header as Latin-1, but names are UTF-8.
  const next = Uint8Array.from(response.headers.get('X-Nomad-NextToken') ?? '', (byte) => byte.charCodeAt(0));
  const index = response.headers.get('X-Nomad-Index');
  return { data: text ? JSON.parse(text) : null, index, next: new TextDecoder().decode(next) };
}

export const put = async (route, body, query) => (await request('PUT', route, { body, query })).data;
export const remove = (route, query) => request('DELETE', route, { query });

/** For a part that a page can do without: no data if it is not there, or not for this token. */
export function optional(answer) {
  return answer.catch((error) => {
    if (error.status === 403 || error.status === 404) return { data: null };
    throw error;
  });
}
