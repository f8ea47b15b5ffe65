// Requests that wait for a yes.

import { showAlert } from './alerts.js';
import { request } from './api.js';
import { showReply } from './chat.js';
import { action, byId, make, showAll } from './dom.js';
import { capital } from './format.js';
import { on, refresh, state } from './live.js';

/** A yes may run a command, or an upload. */
const PATIENCE_MS = 600_000;
/** A browser takes a delay of over 24 days for none. */
const LONGEST_DELAY_S = 3600;

/** What exactly a yes would run, where the question does not say it all. */
function detailOf({ sketch, arguments: given }) {
  const line = ([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`;
  return sketch ?? (given && Object.entries(given).map(line).join('\n'));
}

function build({ id, text, asker, action: deed, needs_code: needsCode }) {
  const code = needsCode && make('input', { 'aria-label': 'One-time code', placeholder: 'One-time code', inputmode: 'numeric' });
  const answer = async approve => {
    try {
      const body = { approve, code: (approve && code.value) || null };
      showReply((await request('POST', `api/approvals/${id}`, body, { patience: PATIENCE_MS })).reply);
    } catch (error) {
      showAlert(capital(error.message), 'bad');
    }
    refresh();
  };
  const from = asker.endsWith(`/${state.you.id}`) ? '' : ` (from ${asker})`;
  const detail = detailOf(deed);
  return make('div', { class: 'banner warn', role: 'group', 'aria-label': 'Request for approval' },
    make('p', {}, make('strong', {}, 'Needs your yes: '), text + from),
    detail && make('pre', { tabindex: 0 }, detail),
    deed.untrusted && make('p', { class: 'caution' }, 'The model had read untrusted content, so be sure that you want this.'),
    code,
    action('Deny', () => answer(false)),
    action('Approve', () => answer(true), { class: 'primary' }));
}

export function startApprovals() {
  let expiry;
  on('state', ({ pending }) => {
    showAll(byId('approvals'), pending, request => request.id, build);
    // No event tells of an expiry.
    clearTimeout(expiry);
    const soonest = Math.min(LONGEST_DELAY_S, ...pending.map(request => request.remaining_s));
    if (pending.length) expiry = setTimeout(refresh, soonest * 1000);
  });
}
