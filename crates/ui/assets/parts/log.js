// The end of a task's output, as it is written.

import { open, path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { sleep, whileVisible } from '../lib/live.js';
import { redraw } from '../lib/screen.js';
import { explain } from './failure.js';

const TAIL_BYTES = 64 * 1024;
const MAX_CHARACTERS = 256 * 1024;
const DRAW_MS = 100;
const RETRY_MS = 2000;
/** Colours and cursor movements, which are meant for a terminal. */
const ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

/** Keeps its text out of the page's description, so that a selection outlasts new lines. */
export class Log {
  /** Why there is nothing to show. */
  #note = 'Connecting…';
  #element = null;
  /** Read, and not yet shown. */
  #waiting = '';
  #startsOver = false;
  #closing = new AbortController();
  isPaused = false;

  /** @param {{task: string, type: string}} which */
  constructor(alloc, which, pageClosing) {
    this.key = JSON.stringify(which);
    whileVisible(AbortSignal.any([pageClosing, this.#closing.signal]), (signal) => {
      this.#follow(path`client/fs/logs/${alloc}`, which, signal);
      this.#keepDrawing(signal);
    });
  }

  close() {
    this.#closing.abort();
  }

  view(wraps) {
    const mount = (element) => (this.#element = element);
    const props = { key: this.key, class: wraps && 'wraps', tabindex: 0, 'aria-label': 'Output', 'data-note': this.#note };
    return h('pre.log', { ...props, mount });
  }

  async #follow(route, which, signal) {
    const query = { ...which, origin: 'end', offset: TAIL_BYTES, follow: true, plain: true };
    while (!signal.aborted) {
      try {
        await this.#read(await open('GET', route, { query, signal }));
        return;
      } catch (error) {
        this.#setNote(error.status ? explain(error) : 'Connecting…');
        await sleep(RETRY_MS, signal);
      }
    }
  }

  /** Returns when the task has ended. */
  async #read({ body }) {
    this.#setNote('No output.');
    [this.#waiting, this.#startsOver] = ['', true];
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      this.#waiting = (this.#waiting + piece.value).slice(-MAX_CHARACTERS);
    }
  }

  #setNote(note) {
    this.#note = note;
    redraw();
  }

  async #keepDrawing(signal) {
    while (!signal.aborted) {
      if (this.#element && this.#waiting && !this.isPaused) this.#draw(this.#element);
      await sleep(DRAW_MS, signal);
    }
  }

  #draw(element) {
    const isAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 24;
    if (this.#startsOver) element.replaceChildren('');
    const text = element.firstChild;
    text.appendData(this.#waiting.replace(ESCAPES, ''));
    text.deleteData(0, Math.max(0, text.length - MAX_CHARACTERS));
    [this.#waiting, this.#startsOver] = ['', false];
    if (isAtEnd) element.scrollTop = element.scrollHeight;
  }
}
