// Schedules, with their runs.

import { get, post, request } from './api.js';
import { action, byId, carefully, make, setText, showAll } from './dom.js';
import { capital, dotted, moment } from './format.js';
import { badge, buttons, page, row, showList, warnings } from './list.js';

const TONES = { active: 'good', done: 'good', running: 'cool', held: 'warn', elapsed: 'warn', skipped: 'warn', failed: 'bad' };
const LATEST = 10;

const runRow = (run, task) => row(run.text, [dotted(task, moment(run.at))], badge(capital(run.outcome), TONES[run.outcome]));

const newestFirst = runs => runs.sort((a, b) => Date.parse(b.at) - Date.parse(a.at));

export function startTasks() {
  const build = task => {
    const path = `api/tasks/${task.id}`;
    const [timing, last, notes, state] = [make('p', { class: 'small' }), make('p', { class: 'small' }), make('div'), badge('')];
    const runs = make('ul', { class: 'list dense runs', hidden: '' });
    const loadRuns = async () => {
      if (!runs.hidden) showList(runs, newestFirst(await get(`${path}/runs`)), 'It has not run yet.', runRow);
    };
    const history = action('History', () => change(async () => {
      runs.hidden = !runs.hidden;
      history.setAttribute('aria-expanded', !runs.hidden);
      await loadRuns();
    }), { 'aria-expanded': 'false' });
    const send = verb => change(async () => (await post(`${path}/${verb}`)).reply);
    const pause = action('Pause', () => send(task.state === 'paused' ? 'resume' : 'pause'));
    const remove = carefully('Remove', () => change(async () => (await request('DELETE', path)).reply));
    const run = action('Run now', () => send('run'));
    const element = row(task.text, [timing, last, notes], state, buttons(run, pause, history, remove), runs);
    element.update = latest => {
      task = latest;
      setText(timing, dotted(`Task ${task.id}`, task.when, task.next[0] && `next ${moment(task.next[0])}`));
      setText(last, task.last ? `Last run ${task.last.outcome}: ${task.last.text}` : '');
      const hasFailed = task.last?.outcome === 'failed';
      last.classList.toggle('failed', hasFailed);
      setText(run, hasFailed ? 'Run again' : 'Run now');
      setText(pause, task.state === 'paused' ? 'Resume' : 'Pause');
      setText(state, capital(task.state));
      state.className = `badge ${TONES[task.state] ?? ''}`;
      showAll(notes, task.warnings, text => text, text => warnings([text])[0]);
      // The list has just come the same way, and says so if the board is out of reach.
      loadRuns().catch(() => {});
    };
    return element;
  };
  const load = async () => {
    showList(byId('tasks'), await get('api/tasks'), 'No tasks yet.', build, task => [task.id, task.text]);
    // A one-shot leaves the list when it is done, and is then found only here.
    const latest = newestFirst(await get('api/runs')).slice(0, LATEST);
    showList(byId('runs'), latest, 'Nothing has run yet.', run => runRow(run, `Task ${run.id}`));
  };
  const { reload, change, adding } = page('tasks', load);
  adding(byId('new-task'), async fields => (await post('api/tasks', fields)).reply);
  return reload;
}
