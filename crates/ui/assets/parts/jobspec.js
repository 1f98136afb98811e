// The text that a job was submitted as.

import { optional, path } from '../lib/api.js';
import { notice } from './blocks.js';
import { changed } from './diff.js';

/**
 * Scaling makes a version without a jobspec, for which the one before stands in.
 * @param {import('../lib/live.js').Read} get
 * @returns {Promise<object | null>} the API's submission, with `isScaledSince`
 */
export async function loadJobspec(get, id, namespace) {
  const of = async (version) => (await optional(get(path`job/${id}/submission`, { namespace, version }))).data;
  const current = await of();
  if (current) return current;
  const { Versions, Diffs } = (await get(path`job/${id}/versions`, { namespace, diffs: true })).data;
  for (let step = 0; Diffs?.[step] && onlyScales(Diffs[step]); step++) {
    const earlier = await of(Versions[step + 1].Version);
    if (earlier) return { ...earlier, isScaledSince: true };
  }
  return null;
}

function onlyScales(job) {
  const changesOnly = (name, { Fields, Objects, Tasks }) =>
    changed(Fields).every((field) => field.Name === name) && changed(Objects).length + changed(Tasks).length === 0;
  return changesOnly('Stop', job) && changed(job.TaskGroups).every((group) => changesOnly('Count', group));
}

export const scaledNotice = () =>
  notice('warn', 'The job has been scaled since this was submitted', 'Running it again brings back the counts that it gives.');
