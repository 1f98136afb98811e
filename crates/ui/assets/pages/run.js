// Plan a jobspec, and then run exactly what was planned.

import { jobAddress } from '../lib/addresses.js';
import { path, put } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { number, plural } from '../lib/format.js';
import { navigate, query } from '../lib/router.js';
import { redraw } from '../lib/screen.js';
import { button, card, codeBlock, field, notice, onSubmit, pageHeader, prose, select, tags } from '../parts/blocks.js';
import { toast } from '../parts/dialog.js';
import { diff } from '../parts/diff.js';
import { explain } from '../parts/failure.js';
import { loadJobspec, scaledNotice } from '../parts/jobspec.js';
import { pageLink } from '../parts/links.js';
import { column, table } from '../parts/table.js';

const MAX_FILE_BYTES = 8 << 20;

const EXAMPLE = `job "hello" {
  group "web" {
    network {
      port "http" {}
    }

    task "server" {
      driver = "raw_exec"

      config {
        command = "\${attr.berth.path}"
        args    = ["demo", "serve", "-text", "Hello from Berth", "\${NOMAD_ADDR_http}"]
      }
    }
  }
}
`;

const UPDATES = {
  Place: 'to place',
  Canary: 'as canary',
  InPlaceUpdate: 'to update in place',
  DestructiveUpdate: 'to replace',
  Migrate: 'to migrate',
  Stop: 'to stop',
  Preemptions: 'of other jobs to evict',
  Ignore: 'unchanged',
};

export function runPage() {
  /** What is in the form. */
  let draft;
  /** What became of it: `plan` with the `request` that it was for, or `error`. */
  let outcome = {};
  let isWorking = false;

  const edit = (changes) => {
    draft = { ...draft, ...changes };
    outcome = {};
    redraw();
  };
  const attempt = async (work) => {
    if (isWorking) return;
    const attempted = draft;
    isWorking = true;
    redraw();
    const result = await work().catch((error) => ({ error }));
    isWorking = false;
    if (draft === attempted) outcome = result;
    redraw();
    // The focus alone would scroll to the middle of a long plan.
    document.getElementById('outcome')?.focus({ preventScroll: true });
    document.getElementById('outcome')?.scrollIntoView({ block: 'start' });
  };
  const openFile = ({ target: { files: [file] } }) =>
    file && attempt(async () => {
      if (file.size > MAX_FILE_BYTES) throw new Error(`${file.name} is larger than ${MAX_FILE_BYTES >> 20} MiB.`);
      edit({ source: await file.text() });
    });

  return async ({ watch, get }) => {
    const namespaces = (await watch('namespaces')).data.map(({ Name }) => Name);
    draft ??= await firstDraft(get);
    const editor = (name, rows) =>
      h('textarea', { name, rows, spellcheck: 'false', value: draft[name], oninput: ({ target }) => edit({ [name]: target.value }) });
    const options = [['', 'As the jobspec says'], ...namespaces.map((name) => [name, name])];
    return () => [
      pageHeader({ trail: [pageLink('jobs', 'Jobs')], title: 'Run a job', summary: 'Nothing changes until you have seen the plan.' }),
      draft.isScaledSince && scaledNotice(),
      card({},
        h('form.stack', { onsubmit: onSubmit(() => attempt(() => plan(draft, namespaces))) },
          field('Jobspec, in HCL or JSON', editor('source', 20)),
          h('details', { open: draft.hadVariables }, h('summary', 'Input variables'), field('As in a variable file', editor('variables', 4))),
          namespaces.length > 1 && field('Namespace', select({ onchange: ({ target }) => edit({ namespace: target.value }) }, options, draft.namespace)),
          h('div.actions',
            h('button', { class: !outcome.plan && 'primary', 'aria-disabled': String(isWorking) }, 'Plan'),
            h('label.button', 'Open a file', h('input.unseen', { type: 'file', onchange: openFile })),
            !draft.source && button('Use an example', () => edit({ source: EXAMPLE }))))),
      (outcome.error || outcome.plan) &&
        h('div', { id: 'outcome', tabindex: -1 },
          outcome.error ? refusal(outcome.error) : planCard(outcome, () => attempt(() => run(outcome)))),
    ];
  };
}

/** The job that the address names, as it was submitted if that is known. */
async function firstDraft(get) {
  const [id, namespace] = [query('job'), query('namespace')];
  if (!id) return { source: '', variables: '', namespace };
  const submission = await loadJobspec(get, id, namespace);
  if (!submission) {
    const { data: job } = await get(path`job/${id}`, { namespace });
    return { source: JSON.stringify({ ...job, Stop: false }, null, 2), variables: '', namespace };
  }
  const flags = Object.entries(submission.VariableFlags ?? {});
  // A flag wins over a file, in which a name may be set only once.
  const isOverridden = (line) => flags.some(([name]) => line.split('=')[0].trim() === name);
  const lines = [...submission.Variables.split('\n').filter((line) => !isOverridden(line)), ...flags.map(assignment)];
  const variables = lines.join('\n').trim();
  return { source: submission.Source, variables, hadVariables: Boolean(variables), isScaledSince: submission.isScaledSince, namespace };
}

/** A `-var` flag as a line of a variable file. Only lists and maps are written as HCL on the command line. */
function assignment([name, value]) {
  return `${name} = ${/^\s*[[{]/.test(value) ? value : JSON.stringify(value).replace(/([$%])\{/g, '$1$1{')}`;
}

async function plan({ source, variables, namespace }, namespaces) {
  const isJson = source.trimStart().startsWith('{');
  // Parsing takes a right in some namespace, before the job's own is known.
  const anyNamespace = namespace || (namespaces.includes('default') ? 'default' : namespaces[0]);
  const parsed = isJson ? JSON.parse(source) : await put('jobs/parse', { JobHCL: source, Variables: variables }, { namespace: anyNamespace });
  const Job = parsed.Job ?? parsed;
  if (!Job.ID) throw new Error('The job has no ID.');
  const Submission = { Source: source, Format: isJson ? 'json' : 'hcl2', Variables: variables };
  const request = { Job, Submission, Namespace: namespace || Job.Namespace || 'default' };
  return { request, plan: await put(path`job/${Job.ID}/plan`, { ...request, Diff: true }) };
}

async function run({ request, plan }) {
  await put('jobs', { ...request, EnforceIndex: true, JobModifyIndex: plan.JobModifyIndex });
  toast(`${request.Job.ID} is submitted.`);
  navigate(jobAddress(request.Job.ID, request.Namespace));
  return {};
}

const refusal = (error) => notice('bad', 'The job was not accepted', codeBlock(explain(error)));

function planCard({ request, plan }, onRun) {
  const isNew = plan.Diff.Type === 'Added';
  const changes = (counts) => Object.keys(UPDATES).filter((kind) => counts[kind] > 0).map((kind) => `${number(counts[kind])} ${UPDATES[kind]}`);
  const groups = Object.entries(plan.Annotations.DesiredTGUpdates ?? {});
  const columns = [column('Group', ([name]) => name), column('Allocations', ([, counts]) => tags(changes(counts)))];
  const failures = Object.entries(plan.FailedTGAllocs ?? {});
  return card({ title: `Plan for ${request.Job.ID}`, aside: button('Run', onRun, 'primary') },
    h('div.stack',
      failures.length > 0 ? failures.map(placementFailure) : notice('good', 'Everything can be placed.'),
      plan.Warnings && notice('warn', 'Warnings', codeBlock(plan.Warnings))),
    groups.length > 0 && table(columns, groups),
    h('details', { open: !isNew }, h('summary', isNew ? 'The new job in full' : 'What changes'), diff(plan.Diff)));
}

function placementFailure([group, metric]) {
  const reasons = Object.entries({ ...metric.ClassFiltered, ...metric.ConstraintFiltered });
  const shortages = Object.entries(metric.DimensionExhausted ?? {}).map(([what, count]) => [`Exhausted: ${what}`, count]);
  const lines = [...reasons, ...shortages].map(([reason, count]) => h('p', prose(reason), ` (${plural(count, 'node')})`));
  const count = plural((metric.CoalescedFailures ?? 0) + 1, 'allocation');
  return notice('warn', `Group ${group} finds no node for ${count}`, lines.length > 0 ? lines : 'No node is ready in its datacenters and pool.');
}
