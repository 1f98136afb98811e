// Takes a token, once the API has said that it is one.

import { request } from '../lib/api.js';
import { h, render } from '../lib/dom.js';
import { signIn } from '../lib/session.js';
import { field, notice, onSubmit } from './blocks.js';

async function describe(secret) {
  // Anything else cannot go in a header.
  if (!/^[!-~]+$/.test(secret)) throw new Error('A token is made of letters, digits and dashes.');
  const { data } = await request('GET', 'acl/token/self', { secret });
  return { ...data, SecretID: secret };
}

async function submit(fields, form) {
  const report = (problem) => render(form.querySelector('.outcome'), problem && notice('bad', problem));
  try {
    const token = await describe(fields.get('secret').trim());
    report(null);
    form.reset();
    signIn(token);
  } catch (error) {
    report(error.message);
  }
}

export function signInForm() {
  const secret = h('input', { name: 'secret', type: 'password', required: true, autocomplete: 'off' });
  return h('form.sign-in', { onsubmit: onSubmit(submit) },
    field('Secret ID', secret, ['Or run ', h('code', 'berth ui -authenticate'), '.']),
    h('div.outcome'),
    h('button.primary', 'Sign in'));
}
