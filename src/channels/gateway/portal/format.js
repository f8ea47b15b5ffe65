// Times and numbers, for people.

/** Like `1h 5m`, `2m 10s` or `9s`. */
export function span(seconds) {
  let left = Math.ceil(seconds);
  const parts = [['d', 86400], ['h', 3600], ['m', 60], ['s', 1]].map(([unit, size]) => {
    const count = Math.floor(left / size);
    left %= size;
    return count ? count + unit : '';
  });
  const first = parts.findIndex(Boolean);
  return first < 0 ? '0s' : parts.slice(first, first + 2).join(' ').trim();
}

/** Takes what `Date` takes. Today's times come with no day, and none breaks across lines. */
export function moment(time) {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: 'short', day: 'numeric' };
  return date.toLocaleString([], { ...day, hour: 'numeric', minute: '2-digit' }).replaceAll(' ', '\u00a0');
}

export const number = value => value.toLocaleString([], { maximumFractionDigits: Math.abs(value) < 1 ? 3 : 2 });

export const amount = (value, unit = '') => `${number(value)}${unit === '%' ? '' : ' '}${unit}`.trim();

export const dotted = (...parts) => parts.filter(Boolean).join(' · ');

export const capital = text => text.charAt(0).toUpperCase() + text.slice(1);
