// Schedules, with their runs.

import { get, post, request } from './api.js';
import { action, byId, carefully, make, setText, showAll } from './dom.js';
import { capital, dotted, moment } from './format.js';
import { badge, buttons, page, row, showList, warnings } from './list.js';

const TONES = { active: 'good', done: 'good', running: 'cool', held: 'warn', elapsed: 'warn', skipped: 'warn', failed: 'bad' };

const runRow = run => row(run.text, [moment(run.at)], badge(capital(run.outcome), TONES[run.outcome]));

export function startTasks() {
  const build = task => {
    const path = `api/tasks/${task.id}`;
    const [timing, last, notes, state] = [make('p', { class: 'small' }), make('p', { class: 'small' }), make('div'), badge('')];
    const runs = make('ul', { class: 'list dense runs', hidden: '' });
    const loadRuns = async () => {
      if (runs.hidden) return;
      const newestFirst = (await get(`${path}/runs`)).sort((a, b) => Date.parse(b.at) - Date.parse(a.at));
      showList(runs, newestFirst, 'It has not run yet.', runRow);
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
      setText(timing, dotted(task.when, task.next[0] && `next ${moment(task.next[0])}`));
      setText(last, task.last ? `Last run ${task.last.outcome}: ${task.last.text}` : '');
      setText(run, task.last?.outcome === 'failed' ? 'Run again' : 'Run now');
      setText(pause, task.state === 'paused' ? 'Resume' : 'Pause');
      setText(state, capital(task.state));
      state.className = `badge ${TONES[task.state] ?? ''}`;
      showAll(notes, task.warnings, text => text, text => warnings([text])[0]);
      // The list has just come the same way, and says so if the board is out of reach.
      loadRuns().catch(() => {});
    };
    return element;
  };
  const load = async () => showList(byId('tasks'), await get('api/tasks'), 'No tasks yet.', build, task => [task.id, task.text]);
  const { reload, change, adding } = page('tasks', load);
  adding(byId('new-task'), async fields => (await post('api/tasks', fields)).reply);
  return reload;
}
