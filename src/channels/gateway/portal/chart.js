// A line of values over time, with a gap wherever nothing was recorded.

import { draw, make, setText } from './dom.js';
import { amount, dotted, moment } from './format.js';
import { widgetOf } from './widgets.js';

const [WIDTH, HEIGHT] = [1000, 100];
/** The history's times are whole seconds. */
const GAP_MS = 2000;

/** Splits `spans` where time is missing between them. */
function runsOf(spans) {
  const runs = [];
  spans.forEach((span, place) => (place > 0 && span.from - spans[place - 1].to <= GAP_MS ? runs.at(-1).push(span) : runs.push([span])));
  return runs;
}

export function chart(device) {
  const { name, unit } = device;
  const isOnOff = widgetOf(device) === 'indicator';
  const [area, trace, cursor] = ['area', 'trace', 'cursor'].map(part => draw('path', { class: part }));
  const grid = draw('path', { class: 'grid', d: [0, HEIGHT / 2, HEIGHT].map(y => `M0 ${y}H${WIDTH}`).join('') });
  const svg = draw('svg', { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: 'none', role: 'img' }, grid, area, trace, cursor);
  const [values, times] = [make('div', { class: 'scale upright small' }), make('div', { class: 'scale small' })];
  const caption = make('p', { class: 'small detail' });
  const label = value => (isOnOff ? (value ? 'on' : 'off') : amount(value, unit));
  const element = make('div', { class: 'chart' }, svg, values, times, make('span'), caption);
  let [shown, summary] = [[], ''];

  element.show = (spans, problem = 'Nothing is recorded yet.') => {
    shown = spans;
    const extreme = (pick, key) => spans.reduce((most, span) => pick(most, span[key]), spans[0]?.[key]);
    const [low, high] = isOnOff ? [0, 1] : [extreme(Math.min, 'min'), extreme(Math.max, 'max')];
    const [from, to] = [spans[0]?.from, spans.at(-1)?.to];
    const x = time => (((time - from) / (to - from || 1)) * WIDTH).toFixed(1);
    const y = value => (high === low ? HEIGHT / 2 : ((high - value) / (high - low)) * HEIGHT).toFixed(1);
    // A short span is one point, or a smooth curve would look like stairs.
    const isShort = span => !isOnOff && span.to - span.from < (to - from) / 25;
    const points = span => (isShort(span) ? [(span.from + span.to) / 2] : [span.from, span.to]).map(time => `${x(time)} ${y(span.value)}`);
    const lines = runsOf(spans).map(run => ({ run, line: [`${x(run[0].from)} ${y(run[0].value)}`, ...run.flatMap(points)].join('L') + `H${x(run.at(-1).to)}` }));
    trace.setAttribute('d', lines.map(({ line }) => `M${line}`).join(''));
    area.setAttribute('d', lines.map(({ run, line }) => `M${line}V${HEIGHT}H${x(run[0].from)}z`).join(''));
    const ticks = (scale, texts) => scale.replaceChildren(...(spans.length ? texts() : []).map(text => make('span', {}, text)));
    ticks(values, () => (high === low ? ['', label(high), ''] : [label(high), label(low)]));
    ticks(times, () => [from, (from + to) / 2, to].map(moment));
    summary = !spans.length ? problem : isOnOff ? `Since ${moment(from)}` : dotted(`Lowest ${label(low)}`, `highest ${label(high)}`);
    svg.setAttribute('aria-label', `${name} over time. ${summary}`);
    if (!cursor.hasAttribute('d')) setText(caption, summary);
  };

  svg.addEventListener('pointermove', event => {
    const box = svg.getBoundingClientRect();
    const share = (event.clientX - box.left) / box.width;
    const time = shown[0]?.from + share * (shown.at(-1)?.to - shown[0]?.from);
    const span = shown.find(({ from, to }) => from <= time && time <= to);
    cursor.setAttribute('d', `M${share * WIDTH} 0V${HEIGHT}`);
    setText(caption, span ? `${moment(time)}: ${label(span.value)}` : 'Not recorded');
  });
  svg.addEventListener('pointerleave', () => {
    cursor.removeAttribute('d');
    setText(caption, summary);
  });
  return element;
}
