// Line drawings on a grid of 24.

import { draw } from './dom.js';
import { widgetOf } from './widgets.js';

const RING = 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z';
const PATHS = {
  stop: 'M8.3 3h7.4L21 8.3v7.4L15.7 21H8.3L3 15.7V8.3zM8 12h8',
  devices: 'M4 4h6.5v6.5H4zM13.5 4H20v6.5h-6.5zM4 13.5h6.5V20H4zM13.5 13.5H20V20h-6.5z',
  chat: 'M4 5h16v11h-9l-4.5 4v-4H4z',
  rules: 'M13 3 5 13.5h6L10.5 21 19 10.5h-6z',
  clock: `${RING}M12 7.5V12l3 2`,
  note: 'M6 3.5h12v17l-6-4-6 4z',
  pulse: 'M3 12h4l2.5-7 5 14 2.5-7h4',
  send: 'M12 19V5M6 11l6-6 6 6',
  square: 'M7 7h10v10H7z',
  more: 'M8 10.5l4 4 4-4',
  close: 'M7 7l10 10M17 7 7 17',
  alert: 'M12 4 2.5 20h19zM12 10.5v4M12 17.2v.1',
  power: 'M12 3.5v8M7.3 6.5a7.7 7.7 0 1 0 9.4 0',
  drop: 'M12 3.5c3.5 4 6 7.3 6 10.8a6 6 0 0 1-12 0c0-3.5 2.5-6.8 6-10.8z',
  flame: 'M11 3c1 4 7 6.5 7 12a6 6 0 0 1-12 0c0-2 1-3.5 2-4.5.5 1.2 1 1.8 2 2 1-3-.5-6 1-9.5z',
  thermometer: 'M10 14V5.5a2 2 0 0 1 4 0V14a4 4 0 1 1-4 0zM12 11v6',
  bulb: 'M9 17c0-3-3-4-3-8a6 6 0 0 1 12 0c0 4-3 5-3 8zM10 20.5h4',
  wind: 'M3 9h10a2.7 2.7 0 1 0-2.6-3.4M3 13h15a2.7 2.7 0 1 0-2.6-3.4M3 17h9a2.2 2.2 0 1 1-2 3',
  window: 'M4.5 4h15v16h-15zM4.5 12h15M12 4v16',
  door: 'M6 20.5v-17h12v17M3.5 20.5h17M14.5 12v.5',
  lock: 'M5.5 10.5h13v10h-13zM8.5 10.5V7a3.5 3.5 0 0 1 7 0v3.5',
  gauge: 'M5 18.5a9 9 0 1 1 14 0zM12 14l3.5-5',
  button: `${RING}M12 9a3 3 0 1 0 0 6 3 3 0 0 0 0-6z`,
};

/** By what a device's class, or else its name, holds. The second word is a sensor's colour. */
const GUESSES = [
  [/temperat/, 'thermometer', 'warn'],
  [/moist|humid|water|pump|valve|rain|tank/, 'drop', 'cool'],
  [/heat|boiler/, 'flame', 'warn'],
  [/light|lamp|illumin/, 'bulb', 'warn'],
  [/fan|wind_/, 'wind', 'cool'],
  [/lock/, 'lock', 'good'],
  [/door|gate|garage/, 'door', 'good'],
  [/cover|window|blind|shutter|curtain|vent/, 'window', 'good'],
];

export const icon = name => draw('svg', { class: 'icon', viewBox: '0 0 24 24', 'aria-hidden': 'true' }, draw('path', { d: PATHS[name] }));

export function looksOf(device) {
  const guess = words => GUESSES.find(([pattern]) => pattern.test(words.toLowerCase()));
  const plain = { gauge: 'gauge', indicator: 'pulse', button: 'button' }[widgetOf(device)] ?? 'power';
  const [, name, tone] = guess(device.class) ?? guess(device.name) ?? [null, plain, 'good'];
  return { name, tone };
}
