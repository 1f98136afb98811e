// Keeps data fresh without wearing out the agent or the browser.
//
// A browser opens six connections to a host, for all of its tabs together. So a page has one blocking query, a window
// without the focus polls instead, and a hidden tab asks for nothing.

import { request } from './api.js';

const WAIT = '15s';
const SHORTEST_PAUSE_MS = 400;
const POLL_MS = 2000;
const LONGEST_PAUSE_MS = 10_000;
/** On a cluster that never stops changing, a page rests this many times as long as it works. */
const REST_FACTOR = 5;

/**
 * How a page reads. `watch` is for its first request, whose answer changes whenever the page does.
 * @typedef {(route: string, query?: object) => ReturnType<typeof request>} Read
 * @typedef {{watch: Read, get: Read}} Source
 */

/** Ends early if the signal fires. */
export function sleep(ms, signal) {
  return new Promise((resolve) => {
    if (signal.aborted) resolve();
    else AbortSignal.any([signal, AbortSignal.timeout(ms)]).addEventListener('abort', resolve);
  });
}

/** Starts `work` whenever the tab is shown, with a signal that fires when it is hidden or `signal` does. */
export function whileVisible(signal, work) {
  let shown;
  const adjust = () => {
    shown?.abort();
    shown = new AbortController();
    if (!document.hidden) work(AbortSignal.any([signal, shown.signal]));
  };
  document.addEventListener('visibilitychange', adjust, { signal });
  adjust();
}

/**
 * Runs `load` again after each change, and reports each outcome.
 * @template T
 * @param {(source: Source) => Promise<T>} load
 * @param {(outcome: {value?: T, error?: Error}) => void} report
 */
export function follow(signal, load, report) {
  whileVisible(signal, async (signal) => {
    let index;
    let workMs = 0;
    const get = (route, query) => request('GET', route, { query, signal });
    while (!signal.aborted) {
      const blocks = index && document.hasFocus();
      const started = performance.now();
      const watch = async (route, query) => {
        const answer = await get(route, blocks ? { wait: WAIT, ...query, index } : query);
        index = answer.index;
        return answer;
      };
      const outcome = await load({ watch, get }).then((value) => ({ value }), (error) => ({ error }));
      if (signal.aborted) return;
      report(outcome);
      // An agent that comes back may count from the start again.
      if (outcome.error) index = null;
      // A round that blocked also waited, so it can only show that the work has become less.
      const tookMs = performance.now() - started;
      workMs = blocks ? Math.min(workMs, tookMs) : tookMs;
      const leastMs = index && document.hasFocus() ? SHORTEST_PAUSE_MS : POLL_MS;
      await sleep(Math.min(Math.max(leastMs, workMs * REST_FACTOR), LONGEST_PAUSE_MS), signal);
    }
  });
}
