//! The whole state as a stream: a format version, then records that each have their length in front.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::Arc;

use model::*;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::acl::AclRecord;
use crate::indexes::Indexes;
use crate::{Header, State};

pub const FORMAT_VERSION: u32 = 1;

/// Allocations in one record. It bounds the memory that writing and reading need beside the state.
const BUNDLE_SIZE: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the snapshot has format {0}, but this release reads only up to {FORMAT_VERSION}")]
    Newer(u32),
    #[error("the snapshot is damaged: {0}")]
    Damaged(String),
    #[error("cannot read the snapshot: {0}")]
    Io(#[from] io::Error),
}

#[derive(Serialize, Deserialize)]
enum Record {
    Header(Header),
    Acl(AclRecord),
    Namespace(Arc<Namespace>),
    NodePool(Arc<NodePool>),
    Node(Arc<Node>),
    Job(Arc<JobRecord>),
    Summary(JobKey, Arc<JobSummary>),
    Eval(Arc<Evaluation>),
    Deployment(Arc<Deployment>),
    Allocs(AllocBundle),
    Variable(Arc<SealedVariable>),
    Staged(Arc<crate::Part>),
    End,
}

pub fn write(state: &State, mut out: impl Write) -> io::Result<()> {
    out.write_all(&FORMAT_VERSION.to_be_bytes())?;
    let mut buffer = Vec::new();
    for record in records(state) {
        buffer.clear();
        msgpack::append(&mut buffer, &record).map_err(io::Error::other)?;
        out.write_all(&(buffer.len() as u64).to_be_bytes())?;
        out.write_all(&buffer)?;
    }
    Ok(())
}

fn records(state: &State) -> impl Iterator<Item = Record> {
    // By job, so that few bundles repeat one.
    let mut allocs = state.indexes.allocs_by_job.0.keys().flat_map(|job| state.allocs_of_job(job)).peekable();
    let bundles = std::iter::from_fn(move || {
        allocs.peek()?;
        Some(AllocBundle::pack(allocs.by_ref().take(BUNDLE_SIZE).map(Arc::as_ref)))
    });
    std::iter::once(Record::Header(state.header.clone()))
        .chain(state.acl.records().map(Record::Acl))
        .chain(state.namespaces().cloned().map(Record::Namespace))
        .chain(state.pools().cloned().map(Record::NodePool))
        .chain(state.nodes().cloned().map(Record::Node))
        .chain(state.jobs().cloned().map(Record::Job))
        .chain(state.summaries.iter().map(|(job, summary)| Record::Summary(job.clone(), summary.clone())))
        .chain(state.evals().cloned().map(Record::Eval))
        .chain(state.deployments().cloned().map(Record::Deployment))
        .chain(bundles.map(Record::Allocs))
        .chain(state.variables().cloned().map(Record::Variable))
        .chain(state.staged.iter().cloned().map(Record::Staged))
        .chain([Record::End])
}

/// What a snapshot holds, by the kind of record.
pub type Census = BTreeMap<String, Tally>;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tally {
    pub count: usize,
    pub bytes: u64,
}

pub fn census(state: &State) -> io::Result<Census> {
    let mut census = Census::new();
    for record in records(state).filter(|record| !matches!(record, Record::End)) {
        let bytes = msgpack::encode(&record).map_err(io::Error::other)?;
        // A variant is stored as a map with its name as the one key.
        let named: BTreeMap<String, IgnoredAny> = msgpack::decode(&bytes).map_err(io::Error::other)?;
        let tally = census.entry(named.into_keys().collect()).or_default();
        tally.count = if matches!(record, Record::Allocs(_)) { state.allocs.len() } else { tally.count + 1 };
        tally.bytes += bytes.len() as u64;
    }
    Ok(census)
}

/// Reads up to the end of the snapshot and no further.
pub fn read(mut input: impl Read) -> Result<State, Error> {
    let version = u32::from_be_bytes(read_array(&mut input)?);
    if version > FORMAT_VERSION {
        return Err(Error::Newer(version));
    }
    let mut state = State::default();
    let mut shared = SharedJobs::default();
    let mut buffer = Vec::new();
    loop {
        let length = u64::from_be_bytes(read_array(&mut input)?);
        buffer.clear();
        // The buffer grows only as data arrives, so a damaged length cannot exhaust memory.
        input.by_ref().take(length).read_to_end(&mut buffer)?;
        match msgpack::decode(&buffer).map_err(damaged)? {
            Record::Header(header) => state.header = header,
            Record::Acl(row) => state.acl.put(row),
            Record::Namespace(row) => state.namespaces.extend([(row.name.clone(), row)]),
            Record::NodePool(row) => state.pools.extend([(row.name.clone(), row)]),
            Record::Node(row) => state.nodes.extend([(row.info.id, row)]),
            Record::Job(row) => {
                row.versions().for_each(|version| drop(shared.intern(&version.job)));
                state.jobs.insert(row.job().spec.key.clone(), row);
            }
            Record::Summary(job, row) => state.summaries.extend([(job, row)]),
            Record::Eval(row) => state.evals.extend([(row.id, row)]),
            Record::Deployment(row) => state.deployments.extend([(row.id, row)]),
            Record::Allocs(mut bundle) => {
                bundle.jobs_mut().iter_mut().for_each(|job| *job = shared.intern(job));
                state.allocs.extend(bundle.unpack().map_err(damaged)?.into_iter().map(|alloc| (alloc.id, alloc)));
            }
            Record::Variable(row) => state.variables.extend([(row.meta.key(), row)]),
            Record::Staged(part) => state.staged.push(part),
            Record::End => break,
        }
    }
    state.indexes = Indexes::build(&state);
    Ok(state)
}

fn read_array<const N: usize>(input: &mut impl Read) -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    match input.read_exact(&mut bytes) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(damaged("it ends early")),
        result => Ok(result.map(|()| bytes)?),
    }
}

fn damaged(cause: impl ToString) -> Error {
    Error::Damaged(cause.to_string())
}

/// One copy of each version of each job.
#[derive(Default)]
struct SharedJobs(BTreeMap<(JobKey, Index), Arc<Job>>);

impl SharedJobs {
    fn intern(&mut self, job: &Arc<Job>) -> Arc<Job> {
        self.0.entry((job.spec.key.clone(), job.submitted.index)).or_insert_with(|| job.clone()).clone()
    }
}
