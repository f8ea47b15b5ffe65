// An output's card. It shows only what the board has confirmed.

import { post } from './api.js';
import { action, make, setText, showResult } from './dom.js';
import { capital, dotted, span } from './format.js';
import { guardPanel } from './guards.js';
import { icon, looksOf } from './icons.js';
import { may, refresh } from './live.js';
import { widgetOf } from './widgets.js';

const TIMERS_S = [10, 30, 60, 300, 900, 3600];
const REFUSAL_SHOWN_MS = 60_000;
const WORDS = { plain: ['Off', 'On'], cover: ['Closed', 'Open'], valve: ['Closed', 'Open'], lock: ['Unlocked', 'Locked'] };

export const isOn = ({ value }) => value === 'on' || value > 0;

export function wordFor(device) {
  if (device.value === null) return 'Unknown';
  if (typeof device.value === 'number' && device.value > 0) return `${device.value}%`;
  if (device.kind === 'mode') return device.value;
  // With no feedback a pulse knows only its contact; and a lock's sensor may be wired either way.
  const isLiteral = (widgetOf(device) === 'button' && !device.feedback) || (widgetOf(device) === 'indicator' && device.nature === 'lock');
  return WORDS[isLiteral ? 'plain' : device.nature][Number(isOn(device))];
}

function timersFor(device) {
  const { nature, max_on_s: most } = device;
  if (widgetOf(device) !== 'toggle' || nature === 'lock') return [];
  return most ? TIMERS_S.filter(seconds => seconds <= most).slice(-3) : [60, 900, 3600];
}

/** A bar, and the seconds left for `show`. It ticks only while there are some. */
function countdown(show) {
  const bar = make('div', { class: 'countdown', hidden: '' });
  let [ends, whole, timer] = [0, 0, null];
  const tick = () => {
    const left = Math.max(0, ends - performance.now()) / 1000;
    bar.hidden = left === 0;
    bar.style.setProperty('--left', `${(100 * left) / whole}%`);
    show(left);
    if (left > 0) timer = setTimeout(tick, Math.min(1000, (left % 1) * 1000 + 10));
  };
  bar.start = (seconds = 0) => {
    const end = performance.now() + seconds * 1000;
    if (Math.abs(end - ends) > 1500) whole = seconds;
    ends = seconds ? end : 0;
    clearTimeout(timer);
    tick();
  };
  return bar;
}

function sliderFor(device, set, preview) {
  const slider = make('input', { class: 'slider', type: 'range', min: 0, max: 100, 'aria-label': `${device.name} level` });
  let timer = null;
  slider.show = level => {
    slider.value = level;
    slider.style.setProperty('--level', `${level}%`);
  };
  slider.addEventListener('input', () => {
    slider.isHeld = true;
    slider.show(slider.value);
    preview(`${slider.value}%`);
  });
  // An arrow key that is held down makes a change of each step.
  const release = () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (!slider.isHeld) return;
      slider.isHeld = false;
      set(Number(slider.value));
    }, 200);
  };
  ['change', 'pointerup'].forEach(name => slider.addEventListener(name, release));
  // The finger was only scrolling.
  slider.addEventListener('pointercancel', () => {
    slider.isHeld = false;
    refresh();
  });
  return slider;
}

export function controlCard(device) {
  const [value, result] = [make('p', { class: 'value' }), make('p', { class: 'result', role: 'status' })];
  let fading = null;
  const refuse = reason => {
    // The card already has the name that a refusal begins with.
    const start = reason.startsWith(device.name) ? reason.indexOf(': ', device.name.length) : -1;
    showResult(result, capital(start < 0 ? reason : reason.slice(start + 2)));
    clearTimeout(fading);
    fading = setTimeout(() => showResult(result), REFUSAL_SHOWN_MS);
  };
  const set = async (wanted, seconds) => {
    showResult(result);
    await post(`api/devices/${encodeURIComponent(device.id)}`, { value: wanted, for: seconds }).catch(error => refuse(error.message));
    refresh();
  };
  const bar = countdown(left => slider?.isHeld || setText(value, dotted(wordFor(device), left > 0 && `${span(left)} left`)));
  const slider = widgetOf(device) === 'slider' ? sliderFor(device, set, text => setText(value, text)) : null;
  const flip = () => set(isOn(device) || device.value === null ? 'off' : 'on');
  const toggle = widgetOf(device) === 'button' ? null : action(null, flip, { class: 'switch', role: 'switch', 'aria-label': device.name });
  const timer = seconds => action(span(seconds), () => set('on', seconds), { title: `On for ${span(seconds)}`, 'aria-label': `${device.name} on for ${span(seconds)}` });
  const chips = toggle ? timersFor(device).map(timer) : [action('Press', () => set('press'), { 'aria-label': `Press ${device.name}` })];
  const problem = make('p', { class: 'result' });
  const guarding = guardPanel(device.name, () => set('release'));
  const card = make('article', { class: 'card panel', 'data-device': device.id },
    make('div', { class: 'top' }, make('span', { class: 'emblem' }, icon(looksOf(device).name)), toggle),
    make('div', { title: dotted(device.area, device.description) }, make('h3', {}, device.name), value, bar),
    problem,
    guarding,
    result,
    make('div', { class: 'foot' }, slider, chips.length > 0 && make('div', { class: 'chips' }, chips)));
  card.refuse = refuse;
  card.update = latest => {
    if (latest.value !== device.value) showResult(result);
    device = latest;
    card.classList.toggle('on', isOn(device));
    card.classList.toggle('unknown', device.value === null);
    toggle?.setAttribute('aria-checked', isOn(device));
    if (!slider?.isHeld) slider?.show(device.value ?? 0);
    card.querySelectorAll('button, input').forEach(control => (control.disabled = !may('member')));
    showResult(problem, capital(device.reason ?? ''), 'warn');
    guarding.update(device);
    bar.start(device.remaining_s);
  };
  return card;
}
