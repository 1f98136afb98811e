// Numbers, sizes and times as people read them.

const TIME_UNITS = [['d', 86_400], ['h', 3600], ['min', 60], ['s', 1]];

export const number = (value) => Math.round(value).toLocaleString('en');
export const plural = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const shortId = (id) => id.slice(0, 8);
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const hostPort = (host, port) => (host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`);
export const portRange = (first, last) => (last > first ? `${first}–${last}` : `${first}`);

function scaled(value, step, units) {
  const power = Math.max(0, units.findLastIndex((_, power) => value >= step ** power));
  const amount = value / step ** power;
  return `${amount.toLocaleString('en', { maximumFractionDigits: amount < 100 ? 1 : 0 })} ${units[power]}`;
}

export const megabytes = (value) => scaled(value, 1024, ['MiB', 'GiB', 'TiB', 'PiB']);
export const megahertz = (value) => scaled(value, 1000, ['MHz', 'GHz', 'THz']);

/** The API gives a time as nanoseconds or as RFC 3339. */
export const date = (time) => new Date(typeof time === 'number' ? time / 1e6 : time);

/** "5 min ago", or "in 2 h". */
export function relative(time) {
  const seconds = (Date.now() - date(time)) / 1000;
  if (Math.abs(seconds) < 10) return 'just now';
  const [unit, length] = TIME_UNITS.find(([, length]) => Math.abs(seconds) >= length);
  const amount = `${(seconds > 0 ? Math.floor : Math.round)(Math.abs(seconds) / length)} ${unit}`;
  return seconds > 0 ? `${amount} ago` : `in ${amount}`;
}
