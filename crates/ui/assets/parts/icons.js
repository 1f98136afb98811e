// Line drawings on a grid of 16 by 16.

import { h } from '../lib/dom.js';

const RING = 'M8 1.8a6.2 6.2 0 1 0 0 12.4a6.2 6.2 0 1 0 0-12.4';

const PATHS = {
  good: `${RING}M5.3 8.2l1.9 1.9 3.5-3.9`,
  bad: `${RING}M5.8 5.8l4.4 4.4M10.2 5.8l-4.4 4.4`,
  busy: `${RING}M8 4.8V8l2.2 1.4`,
  idle: `${RING}M5.5 8h5`,
  warn: 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01',
  overview: 'M2 2h5v7H2zM9.5 2H14v4H9.5zM9.5 8.5H14V14H9.5zM2 11.5h5V14H2z',
  jobs: 'M8 1.8l6.2 3.1L8 8 1.8 4.9zM1.8 8L8 11.1 14.2 8M1.8 11.1L8 14.2l6.2-3.1',
  allocations: 'M8 1.5l5.7 3.2v6.6L8 14.5l-5.7-3.2V4.7zM2.3 4.7L8 8l5.7-3.3M8 8v6.5',
  nodes: 'M2 2.5h12V7H2zM2 9h12v4.5H2zM4.5 4.75v.01M4.5 11.25v.01',
  services: 'M1.5 8h3l2-5 3 10 2-5h3',
  ports: 'M5.5 1.5v3M10.5 1.5v3M3.5 4.5h9V7a4.5 4.5 0 0 1-9 0zM8 11.5v3',
  variables: 'M3 7h10v7H3zM5 7V5a3 3 0 0 1 6 0v2M8 9.8v1.4',
  evaluations: 'M2 4l1.2 1.2L5.5 3M8 4h6M2 11l1.2 1.2L5.5 10M8 11h6',
  servers: 'M6 2h4v3.5H6zM1.5 10.5h4V14h-4zM10.5 10.5h4V14h-4zM8 5.5V8M3.5 10.5V8h9v2.5',
  search: 'M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 1 0 0-9M10.3 10.3L14 14',
  dark: 'M13.5 9.5A6 6 0 0 1 6.5 2.5a6 6 0 1 0 7 7z',
  light: 'M8 5a3 3 0 1 0 0 6a3 3 0 1 0 0-6M8 1v1.5M8 13.5V15M1 8h1.5M13.5 8H15M3 3l1 1M12 12l1 1M3 13l1-1M12 4l1-1',
  user: 'M8 2a2.8 2.8 0 1 0 0 5.6A2.8 2.8 0 1 0 8 2M2.5 14a5.5 4.2 0 0 1 11 0',
  outside: 'M9 2.5h4.5V7M13.5 2.5L7.5 8.5M11.5 9.5v4h-9v-9h4',
  menu: 'M2 4h12M2 8h12M2 12h12',
};

/** It always goes with words, so a screen reader skips it. */
export function icon(name) {
  return h('svg.icon', { viewBox: '0 0 16 16', 'aria-hidden': 'true' }, h('path', { d: PATHS[name] }));
}
