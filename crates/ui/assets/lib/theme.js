// Light or dark: as the system says, unless the user has chosen the other.

const KEY = 'berth.theme';
const system = matchMedia('(prefers-color-scheme: dark)');

const ofSystem = () => (system.matches ? 'dark' : 'light');
export const otherTheme = () => ((localStorage.getItem(KEY) ?? ofSystem()) === 'dark' ? 'light' : 'dark');

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(KEY) ?? '';
}

export function switchTheme() {
  if (otherTheme() === ofSystem()) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, otherTheme());
  applyTheme();
}
