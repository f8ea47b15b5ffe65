// The emergency stop, and its end.

import { showAlert } from './alerts.js';
import { dropRequests, post, request } from './api.js';
import { byId, carefully, setText } from './dom.js';
import { capital } from './format.js';
import { may, on, refresh } from './live.js';

const TRIES = 3;
const USUAL_REPORT = 'Nothing comes on until it is lifted.';

async function stop(tries = TRIES) {
  const control = new AbortController();
  // It may be queued in the browser, behind this page's other requests.
  const makeRoom = setTimeout(() => dropRequests(control), 1000);
  try {
    const { reply, unconfirmed, saved } = await request('POST', 'api/estop', {}, { control, patience: 8000 });
    byId('stopped').hidden = false;
    if (unconfirmed.length || !saved) showAlert(reply, 'bad');
    else setText(byId('stop-report'), ['Outputs are safe until it is lifted.', ...reply.split('\n').slice(1)].join('\n'));
  } catch (error) {
    showAlert(error.answer ? capital(error.message) : 'The stop is NOT confirmed: the board did not answer. Cut the power by hand.', 'bad');
    if (!error.answer && tries > 1) setTimeout(() => stop(tries - 1), 500);
  } finally {
    clearTimeout(makeRoom);
    refresh();
  }
}

export function startStop() {
  // Every press is sent, whatever became of the last.
  byId('stop').addEventListener('click', () => stop());
  // Two presses, since it appears just under a finger that may still be pressing the stop.
  const resume = carefully('Resume', async () => {
    const code = byId('resume-code');
    await post('api/estop/resume', { code: code.value || null }).catch(error => showAlert(capital(error.message), 'bad'));
    code.value = '';
    refresh();
  });
  byId('stopped').append(resume);
  on('state', state => {
    byId('stopped').hidden = !state.estop;
    byId('resume-code').hidden = !state.resume_needs_code || !may('owner');
    resume.hidden = !may('owner');
    byId('stop').disabled = !may('member');
    if (!state.estop || !byId('stop-report').textContent) setText(byId('stop-report'), USUAL_REPORT);
  });
}
