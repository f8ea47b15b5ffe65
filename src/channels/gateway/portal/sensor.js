// The card of a sensor or an input, which opens into a large chart.

import { get } from './api.js';
import { chart } from './chart.js';
import { isOn, wordFor } from './control.js';
import { action, make, showResult } from './dom.js';
import { capital, number } from './format.js';
import { icon, looksOf } from './icons.js';
import { widgetOf } from './widgets.js';

const PERIODS = ['1h', '24h', '7d', '30d'];
/** Live readings that are added to a chart before it is loaded anew. */
const MOST_ADDED = 500;
/** Characters that fit beside the emblem on a phone. */
const LONGEST_LARGE = 6;

/** Charts load one at a time, to spare the board and the browser's connections. */
let queue = Promise.resolve();

/** A mode's option, and a climate that is off, have no place on a chart. */
function levelOf(device) {
  if (widgetOf(device) === 'indicator' && device.value !== null) return Number(isOn(device));
  return typeof device.value === 'number' ? device.value : null;
}

export function sensorCard(device) {
  const { name, tone } = looksOf(device);
  const [figure, problem, plot] = [make('p', { class: 'figure' }), make('p', { class: 'result' }), chart(device)];
  let [period, spans, added, level] = ['24h', [], 0, null];
  const reload = () => (queue = queue.then(async () => {
    try {
      const { readings, to } = await get(`api/devices/${encodeURIComponent(device.id)}/history?span=${period}`);
      // The board's clock may differ from ours, to which live readings are added.
      const time = text => Date.parse(text) + Date.now() - Date.parse(to);
      spans = readings.map(reading => ({ ...reading, from: time(reading.time), to: time(reading.until) }));
      added = 0;
      plot.show(spans);
    } catch (error) {
      plot.show([], capital(error.message));
    }
  }));
  const choose = chosen => {
    period = chosen;
    periods.forEach(button => button.setAttribute('aria-pressed', button.textContent === period));
    return reload();
  };
  const periods = PERIODS.map(label => action(label, () => choose(label)));
  const open = () => opener.setAttribute('aria-expanded', card.classList.toggle('open'));
  const opener = make('button', { class: 'opener', 'aria-expanded': 'false', onclick: open }, device.name, icon('more'));
  const card = make('article', { class: `card panel ${tone}`, 'data-device': device.id },
    make('div', { class: 'top' }, make('span', { class: 'emblem' }, icon(name)), figure),
    make('h3', {}, opener),
    problem,
    make('div', { class: 'foot' }, plot, make('div', { class: 'chips detail', role: 'group', 'aria-label': 'Period' }, periods)));
  card.reload = reload;
  card.update = latest => {
    const [now, last] = [Date.now(), spans.at(-1)];
    if (last && level !== null) last.to = now;
    level = levelOf(latest);
    if (level !== null && (level !== last?.value || last.to < now)) {
      spans.push({ from: now, to: now, value: level, min: level, max: level });
      if (++added === MOST_ADDED) reload();
    }
    const isNumber = typeof latest.value === 'number';
    figure.replaceChildren(isNumber ? number(latest.value) : wordFor(latest), make('small', {}, isNumber && latest.unit));
    figure.classList.toggle('long', figure.textContent.length > LONGEST_LARGE);
    showResult(problem, capital(latest.reason ?? ''), 'warn');
    plot.show(spans);
  };
  choose(period);
  return card;
}
