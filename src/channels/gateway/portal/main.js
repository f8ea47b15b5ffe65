// Pairing, and which page shows.

import { startAlerts } from './alerts.js';
import { isPaired, keepToken, post } from './api.js';
import { startApprovals } from './approvals.js';
import { startChat } from './chat.js';
import { startDevices } from './devices.js';
import { byId, onSubmit, setText, showResult } from './dom.js';
import { capital } from './format.js';
import { icon } from './icons.js';
import { coalesced, may, on, state, stayConnected } from './live.js';
import { startMemory } from './memory.js';
import { startRules } from './rules.js';
import { startStop } from './stop.js';
import { startSystem } from './system.js';
import { startTasks } from './tasks.js';

const RELOAD_GAP_MS = 1000;
const roomForChat = matchMedia('(min-width: 1180px)');
const links = [...document.querySelectorAll('nav a')];

const currentPage = () => (links.find(link => link.hash === location.hash && !link.hidden) ?? links[0]).hash.slice(1);

function arrange() {
  const page = currentPage();
  const isBeside = page === 'devices' && roomForChat.matches;
  for (const link of links) {
    const name = link.hash.slice(1);
    link.toggleAttribute('aria-current', name === page);
    if (name === page) link.setAttribute('aria-current', 'page');
    byId(`${name}-page`).hidden = name !== page && !(name === 'chat' && isBeside);
  }
  byId('chat-page').classList.toggle('beside', isBeside);
  // A question waits where the eye is.
  const place = byId(byId('chat-page').hidden ? 'banners' : 'chat-foot');
  if (byId('approvals').parentNode !== place) place.insertBefore(byId('approvals'), place.querySelector('#composer'));
}

function start() {
  byId('pairing').hidden = true;
  byId('portal').hidden = false;
  document.querySelectorAll('[data-icon]').forEach(element => element.prepend(icon(element.dataset.icon)));
  [startStop, startAlerts, startApprovals, startDevices, startChat].forEach(part => part());
  const loaders = { rules: startRules(), tasks: startTasks(), memory: startMemory(), system: startSystem() };
  const load = coalesced(() => state && loaders[currentPage()]?.(), RELOAD_GAP_MS);
  on('state', ({ node }) => {
    setText(byId('node'), node);
    document.title = `${node} · Pinward`;
    document.querySelectorAll('[data-least]').forEach(element => (element.hidden = !may(element.dataset.least)));
    arrange();
    load();
  });
  on('link', isLive => {
    byId('portal').classList.toggle('live', isLive);
    setText(byId('link'), isLive ? 'Live' : 'Not connected');
  });
  addEventListener('hashchange', () => {
    arrange();
    if (state) loaders[currentPage()]?.();
  });
  roomForChat.addEventListener('change', arrange);
  arrange();
  stayConnected();
}

function askForCode() {
  byId('pairing').hidden = false;
  byId('code').focus();
  onSubmit(byId('pairing'), async () => {
    const system = /Android|iPhone|iPad|Mac|Windows|Linux(?!; Android)/.exec(navigator.userAgent);
    try {
      keepToken((await post('pair', { code: byId('code').value, name: system ? `Browser on ${system[0]}` : 'Browser' })).token);
      start();
    } catch (error) {
      showResult(byId('pairing-result'), capital(error.message));
      byId('code').select();
    }
  });
}

if (isPaired()) start();
else askForCode();
