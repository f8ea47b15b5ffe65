// Building the page. Strings only ever become text nodes, and the content security policy forbids any other way.

export const byId = id => document.getElementById(id);

const isThere = value => value !== null && value !== undefined && value !== false;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name.slice(2), value);
    else if (isThere(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(isThere));
  return element;
}

export const make = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const draw = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** Leaves equal text alone, so that a screen reader does not repeat it. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function showResult(element, text = '', tone = 'bad') {
  element.className = `result ${tone}`;
  setText(element, text);
}

/** Runs `work` unless the button is still at it. It is not disabled, which would lose the keyboard's place. */
export async function whileBusy(button, work) {
  if (button.hasAttribute('aria-busy')) return;
  button.setAttribute('aria-busy', 'true');
  try {
    await work();
  } finally {
    button.removeAttribute('aria-busy');
  }
}

export const action = (label, work, attributes = {}) =>
  make('button', { type: 'button', onclick: event => whileBusy(event.currentTarget, work), ...attributes }, label);

/** A button that takes two presses. A dialog would block the emergency stop. */
export function carefully(label, work) {
  const arm = armed => {
    button.classList.toggle('armed', armed);
    button.textContent = armed ? `${label}?` : label;
  };
  const press = () => {
    const wasArmed = button.classList.contains('armed');
    arm(!wasArmed);
    return wasArmed && work();
  };
  const button = action(label, press, { onblur: () => arm(false) });
  return button;
}

export function onSubmit(form, work) {
  form.addEventListener('submit', event => {
    event.preventDefault();
    whileBusy(form.querySelector('button'), () => work(Object.fromEntries(new FormData(form))));
  });
}

/** Shows `items`, and keeps the element of each whose `key` is the same, with its focus and whatever was typed. */
export function showAll(parent, items, key, build) {
  const old = new Map([...parent.children].map(child => [child.key, child]));
  const elements = items.map(item => {
    const name = JSON.stringify(key(item));
    const element = old.get(name) ?? Object.assign(build(item), { key: name });
    old.delete(name);
    return element;
  });
  [...parent.children].filter(child => !elements.includes(child)).forEach(child => child.remove());
  elements.forEach((element, place) => {
    if (parent.children[place] !== element) parent.insertBefore(element, parent.children[place] ?? null);
    element.update?.(items[place]);
  });
}
