// The board's state, kept fresh by its events.

import { get, stream } from './api.js';
import { widgetOf } from './widgets.js';

const ROLES = ['guest', 'member', 'owner'];
const LEAST_GAP_MS = 300;
const LONGEST_WAIT_MS = 10_000;

const listeners = { state: [], reading: [], event: [], link: [] };
const tell = (kind, news) => listeners[kind].forEach(listener => listener(news));
const pause = ms => new Promise(resolve => setTimeout(resolve, ms));

/** As `/api/state` last gave it, or null. */
export let state = null;

export const on = (kind, listener) => listeners[kind].push(listener);

export const may = least => ROLES.indexOf(state?.you.role) >= ROLES.indexOf(least);

/** Wraps `work` so that it runs once at a time, and once more if it was asked for meanwhile. */
export function coalesced(work, gap = LEAST_GAP_MS) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    for (running = true; wanted; await pause(gap)) {
      wanted = false;
      await work();
    }
    running = false;
  };
}

let connection = null;

export const refresh = coalesced(async () => {
  try {
    state = await get('api/state');
  } catch {
    // What is shown may now be wrong. Connecting anew says so, and asks again.
    return connection?.abort();
  }
  tell('state', state);
  tell('link', connection !== null);
});

function hear(event) {
  const sensor = event.type === 'state' && state?.devices.find(device => device.id === event.device && widgetOf(device) === 'gauge');
  // Readings can come fast, and hold all that there is to know.
  if (sensor && sensor.value !== null && event.state !== 'unknown') {
    sensor.value = Number(event.state);
    tell('reading', sensor);
  } else {
    refresh();
  }
  tell('event', event);
}

/** A hidden tab lets go of its connection, to leave the browser some for the tab in use. */
export async function stayConnected() {
  const shown = () => new Promise(resolve => document.addEventListener('visibilitychange', resolve, { once: true }));
  document.addEventListener('visibilitychange', () => document.hidden && connection?.abort());
  for (let wait = 250; ; wait = Math.min(wait * 2, LONGEST_WAIT_MS)) {
    while (document.hidden) await shown();
    const began = Date.now();
    connection = new AbortController();
    await stream('api/events', {}, hear, connection).catch(() => {});
    connection = null;
    tell('link', false);
    if (Date.now() - began > LONGEST_WAIT_MS) wait = 250;
    await Promise.race([pause(wait), shown()]);
  }
}
