// One variable: its items, hidden until asked for, and a form to write it.

import { pageAddress, splitName, variableAddress } from '../lib/addresses.js';
import { path, put, remove } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { navigate } from '../lib/router.js';
import { redraw, refresh } from '../lib/screen.js';
import { button, card, field, notice, onSubmit, pageHeader, select, timeAgo } from '../parts/blocks.js';
import { ask, toast } from '../parts/dialog.js';
import { explain } from '../parts/failure.js';
import { namespaceTag, pageLink } from '../parts/links.js';
import { column, table } from '../parts/table.js';

const TRAIL = [pageLink('variables', 'Variables')];
const CONFLICT = 409;

export function variablePage(params) {
  const { name, namespace } = splitName(params.variable);
  const revealed = new Set();
  let editor = null;
  const setEditor = (next) => {
    editor = next;
    refresh();
  };
  const toggle = (key) => {
    if (!revealed.delete(key)) revealed.add(key);
    redraw();
  };
  const columns = [
    column('Key', ([key]) => key, 'mono name'),
    column('Value', ([key, value]) => (revealed.has(key) ? h('span.verbatim', value) : h('span.muted', '••••••••')), 'mono half'),
    column('Actions', ([key]) => button(revealed.has(key) ? 'Hide' : 'Show', () => toggle(key), 'small'), 'end'),
  ];
  return async ({ watch }) => {
    const { data: variable } = await watch(path`var/${name}`, { namespace });
    const edit = () => setEditor(variableEditor(variable, () => setEditor(null)));
    return () => [
      pageHeader({
        trail: TRAIL,
        title: name,
        badges: namespaceTag(namespace),
        summary: ['Changed ', timeAgo(variable.ModifyTime)],
        actions: !editor && [button('Edit', edit), button('Delete', () => destroy(variable), 'danger')],
      }),
      editor ? editor() : card({}, table(columns, Object.entries(variable.Items), ([key]) => key)),
    ];
  };
}

export function newVariablePage() {
  const leave = (saved) => navigate(saved ? variableAddress(saved.Path, saved.Namespace) : pageAddress('variables'));
  const editor = variableEditor({ Items: { '': '' }, ModifyIndex: 0 }, leave);
  return async ({ watch }) => {
    const options = (await watch('namespaces')).data.map(({ Name }) => [Name, Name]);
    const place = [
      field('Path', h('input', { name: 'path', required: true }), 'The tasks of a job can read nomad/jobs/JOB without a policy.'),
      options.length > 0 && field('Namespace', select({ name: 'namespace' }, options, 'default')),
    ];
    return () => [pageHeader({ trail: TRAIL, title: 'New variable' }), editor(place)];
  };
}

/** Gives a function that describes the form. It saves only if nobody has written since `variable` was read. */
function variableEditor(variable, onLeave) {
  let rows = Object.entries(variable.Items).map(([key, value], id) => ({ id, key, value }));
  let [nextId, problem] = [rows.length, null];
  const setRows = (next) => {
    rows = next;
    redraw();
  };
  const save = async (fields) => {
    try {
      const repeated = rows.find((row) => rows.some((other) => other !== row && other.key === row.key));
      if (repeated) throw new Error(`The key "${repeated.key}" is there twice.`);
      const query = { namespace: variable.Namespace ?? fields.get('namespace'), cas: variable.ModifyIndex };
      const Items = Object.fromEntries(rows.map(({ key, value }) => [key, value]));
      onLeave(await put(path`var/${variable.Path ?? fields.get('path').trim()}`, { Items }, query));
      toast('The variable is saved.');
    } catch (error) {
      const conflict = variable.Path ? 'Somebody has changed it meanwhile. Cancel, and edit it afresh.' : 'There is a variable at this path already.';
      problem = error.status === CONFLICT ? conflict : explain(error);
      redraw();
    }
  };
  // Only what is typed in is read back, since a text area would change the line ends of the others.
  const bound = (row, name) => ({ name, value: row[name], spellcheck: 'false', oninput: ({ target }) => (row[name] = target.value) });
  const item = (row) =>
    h('div.item', { key: row.id },
      field('Key', h('input', { ...bound(row, 'key'), required: true, autocomplete: 'off' })),
      field('Value', h('textarea', { ...bound(row, 'value'), rows: 1 })),
      button('Remove', () => setRows(rows.filter((other) => other !== row))));
  return (place) =>
    card({},
      h('form.stack', { onsubmit: onSubmit(save) },
        place,
        rows.map(item),
        problem && notice('bad', problem),
        h('div.actions',
          h('button.primary', 'Save'),
          button('Add an item', () => setRows([...rows, { id: nextId++, key: '', value: '' }])),
          button('Cancel', () => onLeave()))));
}

function destroy({ Path, Namespace }) {
  ask({
    title: `Delete ${Path}?`,
    body: h('p', 'Tasks can no longer read it. This cannot be undone.'),
    verb: 'Delete variable',
    isDestructive: true,
    work: async () => {
      await remove(path`var/${Path}`, { namespace: Namespace });
      navigate(pageAddress('variables'));
    },
    done: `${Path} is deleted.`,
  });
}
