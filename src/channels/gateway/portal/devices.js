// The page of cards.

import { controlCard } from './control.js';
import { byId, showAll } from './dom.js';
import { on } from './live.js';
import { sensorCard } from './sensor.js';
import { widgetOf } from './widgets.js';

const isRead = device => ['gauge', 'indicator'].includes(widgetOf(device));

/** What a card is built from. A change of anything else only updates it. */
const identity = ({ value, remaining_s, age_s, reason, guards, blocked, held_s, tripped, left_today_s, left_today, action, current, power, gains, tuning, night, target, to_go, rate, today, ...rest }) => rest;

export function startDevices() {
  const cardOf = id => [...document.querySelectorAll('.card')].find(card => card.dataset.device === id);
  on('state', ({ devices }) => {
    const groups = [['controls', devices.filter(device => !isRead(device)), controlCard], ['sensors', devices.filter(isRead), sensorCard]];
    for (const [name, members, build] of groups) {
      showAll(byId(name), members, identity, build);
      byId(`${name}-title`).hidden = members.length === 0;
    }
    byId('no-devices').hidden = devices.length > 0;
  });
  on('reading', device => cardOf(device.id)?.update(device));
  on('event', event => {
    if (event.type === 'refused') cardOf(event.device)?.refuse?.(event.reason);
    // The charts have missed whatever happened while there was no connection.
    if (event.type === 'hello') [...byId('sensors').children].forEach(card => card.reload());
  });
}
