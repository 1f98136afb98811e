// Actions: asking first, and telling how they went.

import { h, render } from '../lib/dom.js';
import { refresh } from '../lib/screen.js';
import { button, notice, onSubmit } from './blocks.js';
import { explain } from './failure.js';

const TOAST_MS = { good: 5000, bad: 12_000 };

export function toast(message, tone = 'good') {
  const holder = document.getElementById('toasts').appendChild(document.createElement('div'));
  render(holder, notice(tone, message));
  setTimeout(() => holder.remove(), TOAST_MS[tone]);
}

/**
 * Does at once what is easily undone.
 * @param {() => Promise<unknown>} work
 */
export async function act(work, done) {
  try {
    await work();
    toast(done);
    refresh();
  } catch (error) {
    toast(explain(error), 'bad');
  }
}

/**
 * Opens a dialog that does something only when told to, and stays open with the reason if that fails.
 * @param {object} action
 * @param {string} action.title the question
 * @param {import('../lib/dom.js').View} action.body the consequences, and any fields
 * @param {string} action.verb the text of the button
 * @param {boolean} [action.isDestructive]
 * @param {(fields: FormData, closed: AbortSignal) => Promise<unknown>} action.work
 * @param {string} action.done what to say afterwards
 */
export function ask({ title, body, verb, isDestructive, work, done }) {
  const dialog = document.body.appendChild(document.createElement('dialog'));
  const closing = new AbortController();
  let isWorking = false;
  const submit = async (fields) => {
    if (isWorking) return;
    isWorking = true;
    draw();
    const error = await work(fields, closing.signal).then(() => null, (error) => error);
    isWorking = false;
    if (error && dialog.open) return draw(error);
    dialog.close();
    toast(error ? explain(error) : done, error ? 'bad' : 'good');
    refresh();
  };
  const draw = (error) => {
    const look = { class: isDestructive ? 'primary danger' : 'primary', 'aria-disabled': String(isWorking) };
    render(dialog, h('form', { onsubmit: onSubmit(submit) },
      h('h2', { id: 'dialog-title' }, title),
      body,
      error && notice('bad', explain(error)),
      // Cancel comes first, so that it has the focus where there is no field.
      h('div.actions', button('Cancel', () => dialog.close()), h('button', look, isWorking ? 'Working…' : verb))));
  };
  dialog.setAttribute('aria-labelledby', 'dialog-title');
  dialog.onclose = () => {
    closing.abort();
    dialog.remove();
  };
  addEventListener('popstate', () => dialog.close(), { signal: closing.signal });
  draw();
  dialog.showModal();
}
