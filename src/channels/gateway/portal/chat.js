// The chat. Its transcript lasts as long as the tab; the board keeps the conversation itself.

import { stream } from './api.js';
import { action, byId, make, showAll } from './dom.js';
import { capital } from './format.js';
import { may, on, refresh } from './live.js';
import { widgetOf } from './widgets.js';

const TRANSCRIPT = 'pinward.chat';
const MOST_KEPT = 100;
/** Each holds one of the browser's six connections. */
const MOST_WAITING = 2;
const TONES = { '✓': 'good', '✗': 'bad', '?': 'warn', '·': 'cool' };

let waiting = 0;

/** A terminal lines up the commands of `/help` with spaces, which a bubble cannot. */
function said(words) {
  const [intro, ...lines] = words.split('\n');
  const commands = lines.map(line => /^ {2}(\/\w+(?: [A-Z]+)?) +(.+)$/.exec(line));
  if (!commands.length || !commands.every(Boolean)) return make('p', { class: 'said' }, words);
  const entries = commands.flatMap(([, name, meaning]) => [make('dt', {}, name), make('dd', {}, meaning)]);
  return make('div', { class: 'said' }, intro, make('dl', {}, entries));
}

/** What it quotes, such as a command's output, comes behind bars and keeps its columns. */
function receipt(text) {
  const mark = text[0] !== '·' && make('span', { class: 'mark' }, text[0]);
  const pieces = text.slice(2).split(/((?:\n {2}\|.*)+)\n?/);
  const quote = lines => make('pre', { tabindex: 0 }, lines.replace(/\n {2}\| ?/g, '\n').slice(1));
  return make('div', { class: `receipt ${TONES[text[0]]}` }, mark, make('div', {}, pieces.map((piece, place) => (place % 2 ? quote(piece) : piece))));
}

/** The model's words, and under them our receipts. */
function partsOf(text) {
  const lines = text.split('\n');
  const first = lines.findIndex(line => line[1] === ' ' && line[0] in TONES);
  const words = (first < 0 ? lines : lines.slice(0, first)).join('\n').trim();
  const receipts = first < 0 ? [] : lines.slice(first).join('\n').split(/\n(?=[✓✗?·] )/);
  return [...(words ? [said(words)] : []), ...receipts.map(receipt)];
}

/** A failure that has no receipt to say so must not look like an answer. */
function replyOf({ reply, error }) {
  const text = reply ?? error;
  return error && !/^[✓✗?·] /m.test(text) ? `✗ ${capital(text)}` : text;
}

/** Follows the end, unless the reader has scrolled back. */
function change(work) {
  const log = byId('messages');
  const wasAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 80;
  work(log);
  if (wasAtEnd) log.scrollTop = log.scrollHeight;
}

function write(bubble, text) {
  bubble.text = text;
  change(() => bubble.replaceChildren(...(bubble.className === 'mine' ? [text] : partsOf(text))));
}

function add(side, text) {
  const bubble = make('div', { class: side });
  change(log => {
    log.append(bubble);
    if (log.children.length > MOST_KEPT) log.firstChild.remove();
  });
  write(bubble, text);
  return bubble;
}

function save() {
  const finished = [...byId('messages').children].filter(bubble => !bubble.hasAttribute('aria-busy'));
  try {
    sessionStorage.setItem(TRANSCRIPT, JSON.stringify(finished.map(bubble => [bubble.className, bubble.text])));
  } catch {
    // It is too long to keep, and stays on the page.
  }
}

export function showReply(text) {
  add('theirs', text);
  save();
}

function count(step) {
  waiting += step;
  byId('interrupt').hidden = waiting === 0;
}

async function send(message) {
  add('mine', message);
  save();
  const bubble = add('theirs', 'Working…');
  byId('messages').scrollTop = byId('messages').scrollHeight;
  bubble.setAttribute('aria-busy', 'true');
  let reply = '✗ The connection was lost. The request may have been carried out; check the devices.';
  let draft = '';
  count(1);
  await stream('api/chat', { message }, ({ type, text, answer }) => {
    if (type === 'draft') draft = text;
    if (type === 'done') reply = replyOf(answer);
    else if (type !== 'ping') write(bubble, draft || (text ? `${capital(text)}…` : 'Working…'));
  }).catch(error => error.answer && (reply = `✗ ${capital(error.message)}`));
  count(-1);
  write(bubble, reply);
  bubble.removeAttribute('aria-busy');
  save();
  refresh();
}

function submit(event) {
  event.preventDefault();
  const message = byId('message').value.trim();
  if (!message) return;
  if (waiting >= MOST_WAITING && !/^\/?(e|emergency )?stop\b/i.test(message)) {
    return showReply('· Two replies are still on their way. Wait, or interrupt them.');
  }
  byId('message').value = '';
  send(message);
}

function showExamples({ devices }) {
  const named = (widget, words) => devices.filter(device => widgetOf(device) === widget).slice(0, 1).map(device => words(device.name.toLowerCase()));
  const examples = [...named('gauge', name => `What's the ${name}?`), ...(may('member') ? named('toggle', name => `${capital(name)} on for 20s`) : []), '/help'];
  // It only fills the field: a stray tap must not start a pump.
  const offer = text => Object.assign(byId('message'), { value: text }).focus();
  showAll(byId('examples'), examples, text => text, text => action(text, () => offer(text)));
}

export function startChat() {
  JSON.parse(sessionStorage.getItem(TRANSCRIPT) ?? '[]').forEach(([side, text]) => add(side, text));
  byId('composer').addEventListener('submit', submit);
  byId('message').addEventListener('keydown', event => event.key === 'Enter' && !event.shiftKey && !event.isComposing && submit(event));
  byId('interrupt').addEventListener('click', () => send('/stop'));
  // When the page is shown, or a question or the keyboard takes room.
  new ResizeObserver(([{ target }]) => (target.scrollTop = target.scrollHeight)).observe(byId('messages'));
  on('state', showExamples);
  on('event', ({ type, text }) => (type === 'notice' || type === 'rule') && showReply(`· ${text}`));
}
