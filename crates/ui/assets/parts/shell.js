// What surrounds every page: navigation, search, the session and the state of the connection.

import { pageAddress } from '../lib/addresses.js';
import { h, render } from '../lib/dom.js';
import { navigate, ROOT } from '../lib/router.js';
import { redraw } from '../lib/screen.js';
import { session } from '../lib/session.js';
import { settings } from '../lib/settings.js';
import { otherTheme, switchTheme } from '../lib/theme.js';
import { notice, onSubmit } from './blocks.js';
import { failure } from './failure.js';
import { icon } from './icons.js';
import { outsideLink } from './links.js';

const SECTIONS = [
  ['', 'Overview'],
  ['jobs', 'Jobs'],
  ['allocations', 'Allocations'],
  ['clients', 'Nodes'],
  ['services', 'Services'],
  ['ports', 'Ports'],
  ['variables', 'Variables'],
  ['evaluations', 'Evaluations'],
  ['servers', 'Servers'],
];

let drawnKey = '';
/** Only on a narrow screen is it ever closed. */
let isMenuOpen = false;

/** @param {import('../lib/screen.js').Shown} shown */
export function drawShell({ key, describe, error, isLoading }) {
  const isAnotherPage = drawnKey && key !== drawnKey;
  drawnKey = key;
  render(document.getElementById('app'), [
    h('a.skip', { href: '#main', onclick: skipToContent }, 'Skip to content'),
    sidebar(),
    h('div.column',
      topBar(),
      h('main', { id: 'main', tabindex: -1, 'aria-busy': String(Boolean(isLoading)) },
        describe && error && h('div.stale', notice('warn', error.message, 'This page is out of date. Trying again…')),
        describe ? h('div.page', { key }, describe()) : error && failure(error))),
  ]);
  const heading = document.querySelector('h1')?.textContent;
  document.title = [heading, settings.label.text, 'Berth'].filter(Boolean).join(' · ');
  if (isAnotherPage) {
    scrollTo(0, 0);
    document.getElementById('main').focus({ preventScroll: true });
  }
}

function skipToContent(event) {
  event.preventDefault();
  document.getElementById('main').focus();
}

function setMenuOpen(isOpen) {
  isMenuOpen = isOpen;
  redraw();
}

function sidebar() {
  const [here] = location.pathname.slice(ROOT.length).split('/');
  const item = ([page, name]) => {
    const props = { href: pageAddress(page), 'aria-current': page === here && 'page' };
    return h('a', { ...props, onclick: () => setMenuOpen(false) }, icon(name.toLowerCase()), name);
  };
  const { text, ...colors } = settings.label;
  const toggle = { 'aria-expanded': String(isMenuOpen), onclick: () => setMenuOpen(!isMenuOpen) };
  return h('header.sidebar',
    h('div.brand',
      h('a', { href: ROOT }, h('img', { src: `${ROOT}assets/icon.svg`, alt: '', width: 28, height: 28 }), 'Berth'),
      text && h('span.cluster-label', { style: colors }, text),
      h('button.menu', toggle, icon('menu'), 'Menu')),
    h('nav', { 'aria-label': 'Sections', class: isMenuOpen && 'open' },
      SECTIONS.map(item),
      Object.entries(settings.links).map(([name, address]) => address && outsideLink(address, name))));
}

function topBar() {
  const search = (fields, form) => {
    navigate(pageAddress('search', { search: fields.get('search').trim() }));
    form.reset();
  };
  const changeTheme = () => {
    switchTheme();
    redraw();
  };
  const themeLabel = `Use the ${otherTheme()} theme`;
  const hint = 'Search, or type a port';
  return h('div.top-bar',
    h('form.search', { role: 'search', onsubmit: onSubmit(search) },
      icon('search'),
      h('input', { id: 'find', name: 'search', placeholder: hint, 'aria-label': hint, autocomplete: 'off' }),
      h('kbd', { 'aria-hidden': 'true' }, '/')),
    h('button.quiet', { onclick: changeTheme, 'aria-label': themeLabel, title: themeLabel }, icon(otherTheme())),
    settings.hasAcls &&
      h('a.button.quiet.account', { href: pageAddress('settings/tokens') },
        icon('user'),
        h('span', session()?.name ?? 'Sign in')));
}

/** `/` goes to the page's own search if it has one, and Ctrl-K to that of the whole cluster. */
export function listenForShortcuts() {
  addEventListener('keydown', (event) => {
    const isSlash = event.key === '/' && !event.target.closest('input, textarea, select');
    const isCtrlK = event.key === 'k' && (event.ctrlKey || event.metaKey);
    if (!isSlash && !isCtrlK) return;
    event.preventDefault();
    const box = (isSlash && document.querySelector('main input[type=search]')) || document.getElementById('find');
    box.focus();
    box.select();
  });
}
