// The health of models and connections, what is paired, and the audit log.

import { forgetToken, get, request } from './api.js';
import { byId, carefully, setText } from './dom.js';
import { capital, dotted, moment, number, span } from './format.js';
import { badge, buttons, page, row, showList } from './list.js';
import { may, state } from './live.js';

const TONES = { change: 'good', approval: 'good', request: 'cool', refusal: 'bad', denial: 'warn', flag: 'warn' };

function providerRow({ name, url, problem, key_problem: keyProblem, capped, retry_in_s: retry, server, used }) {
  const trouble = problem ?? keyProblem ?? capped;
  const usage = used && `today: ${number(used.requests)} requests, ${number(used.input + used.output)} tokens`;
  const details = [dotted(url, server && `server ${server.state}`, usage), trouble && dotted(capital(trouble), retry > 0 && `next try in ${span(retry)}`)];
  const health = problem || keyProblem ? ['Failing', 'bad'] : capped ? ['Capped', 'warn'] : ['No faults', 'good'];
  return row(name, details, badge(...health));
}

function showStatus(status) {
  setText(byId('about'), dotted(`Pinward ${status.version}`, `up for ${span(status.uptime_s)}`));
  const today = status.usage?.days?.[status.usage.today];
  const providers = status.providers.map(provider => ({ ...provider, used: today?.[provider.id ?? provider.name] }));
  showList(byId('providers'), providers, 'No model is set up, so only plain commands are understood.', providerRow);
  const links = [...Object.entries(status), ...Object.entries(status.peripherals ?? {})].filter(([, link]) => typeof link?.connected === 'boolean');
  const others = status.problems.filter(problem => !links.some(([, link]) => link.problem && problem.endsWith(link.problem)));
  const build = ([name, link]) =>
    link ? row(name, [link.tunnel?.url ?? link.url, link.problem], link.connected ? badge('Connected', 'good') : badge('Down', 'bad')) : row(capital(name), [], badge('Problem', 'bad'));
  showList(byId('links'), [...others.map(problem => [problem]), ...links], 'None.', build);
}

function auditRow({ time, kind, who, text, times }) {
  return row(text, [dotted(moment(time * 1000), who, times > 1 && `${times} times`)], badge(capital(kind), TONES[kind]));
}

export function startSystem() {
  const tokenRow = ({ id, name, role, created }) => {
    const isOwn = id === state.you.id;
    const revoke = () => change(() => request('DELETE', `api/tokens/${id}`).then(() => (isOwn ? forgetToken() : `Revoked ${id}.`)));
    const about = dotted(id, role, created && `paired ${moment(created * 1000)}`, isOwn && 'this browser');
    return row(name || 'Unnamed', [about], buttons(carefully(isOwn ? 'Sign out' : 'Revoke', revoke)));
  };
  const load = async () => {
    showList(byId('earlier'), [...state.alerts].reverse(), 'None since the start.', alert => row(alert.text, []));
    if (may('member')) showStatus(await get('api/status'));
    showList(byId('tokens'), may('owner') ? await get('api/tokens') : [state.you], 'Nothing.', tokenRow);
    if (may('owner')) showList(byId('audit'), await get(`api/audit?kind=${byId('audit-kind').value}`), 'Nothing is logged.', auditRow);
  };
  const { reload, change } = page('system', load);
  byId('audit-kind').addEventListener('change', reload);
  return reload;
}
