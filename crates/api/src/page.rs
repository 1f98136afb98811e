//! Lists: `prefix`, `filter`, `reverse` and paging. A page starts at its token and stops when it is full.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::Arc;

use axum::http::HeaderValue;
use model::{
    AllocId, Allocation, Deployment, DeploymentId, EvalId, Evaluation, Index, JobKey, JobRecord, Node, NodeId,
    SealedVariable, VariableKey,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use state::State;
use wire::view::Fields;

use crate::access::Capability;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::filter::Filter;
use crate::route::Reply;

type Iter<'a, R> = Box<dyn Iterator<Item = R> + 'a>;

/// A list's rows from the start of the page on.
pub struct Rows<'a, R> {
    rows: Iter<'a, R>,
    /// The `next_token` of a page that starts at a row.
    token: fn(&R) -> String,
}

impl<'a, R: 'a> Rows<'a, R> {
    pub fn keep(self, wanted: impl FnMut(&R) -> bool + 'a) -> Self {
        Self { rows: Box::new(self.rows.filter(wanted)), token: self.token }
    }
}

/// What a request asks of a list. Its filter looks at objects of type `W`, which may hold more than the list shows.
pub struct Page<W> {
    call: Call,
    pub filter: Option<Filter<W>>,
    size: usize,
    reverse: bool,
}

impl<W: Fields + DeserializeOwned> Page<W> {
    pub fn of(call: &Call) -> Result<Self> {
        Ok(Self {
            call: call.clone(),
            filter: call.query.text("filter").map(Filter::parse).transpose()?,
            size: call.query.number("per_page")?.filter(|size| *size > 0).unwrap_or(usize::MAX),
            reverse: call.query.flag("reverse")?,
        })
    }

    /// The rows that pass the filter, which sees them as `whole` makes them.
    pub fn passing<R>(&self, rows: Rows<R>, mut whole: impl FnMut(&R) -> W) -> impl Iterator<Item = Result<R>> {
        rows.rows.filter_map(move |row| match self.filter.as_ref().map(|filter| filter.accepts(&whole(&row))) {
            None | Some(Ok(true)) => Some(Ok(row)),
            Some(Ok(false)) => None,
            Some(Err(error)) => Some(Err(error.into())),
        })
    }

    pub fn answer<R, V: Serialize>(
        &self,
        rows: Rows<R>,
        whole: impl FnMut(&R) -> W,
        shown: impl FnMut(&R) -> V,
    ) -> Reply {
        let token = rows.token;
        let mut passing = self.passing(rows, whole);
        let page: Vec<_> = passing.by_ref().take(self.size).collect::<Result<_>>()?;
        let mut response = self.call.json_list(page.iter().map(shown))?;
        if let Some(next) = passing.next().transpose()? {
            let token = HeaderValue::try_from(token(&next).into_bytes()).map_err(Error::internal)?;
            response.headers_mut().insert("x-nomad-nexttoken", token);
        }
        Ok(response)
    }

    /// For a list that shows its objects whole.
    pub fn answer_whole<R>(&self, rows: Rows<R>, whole: impl Fn(&R) -> W) -> Reply
    where
        W: Serialize,
    {
        self.answer(rows, &whole, &whole)
    }
}

impl<W> Page<W> {
    fn prefix(&self) -> &str {
        self.call.query.text("prefix").unwrap_or_default()
    }

    /// The rows in a range of keys, less those before the token.
    fn walk<'a, K: Ord, R, I: DoubleEndedIterator<Item = R> + 'a>(
        &self,
        keys: Option<RangeInclusive<K>>,
        parse_token: impl Fn(&str) -> Option<K>,
        rows_in: impl FnOnce(RangeInclusive<K>) -> I,
    ) -> Result<Iter<'a, R>> {
        let start = self.call.query.read("next_token", "the X-Nomad-NextToken of a page of this list", parse_token)?;
        let left = keys.map(RangeInclusive::into_inner).map(|(low, high)| match start {
            None => low..=high,
            Some(start) if self.reverse => low..=high.min(start),
            Some(start) => low.max(start)..=high,
        });
        let rows = left.filter(|keys| !keys.is_empty()).map(rows_in).into_iter().flatten();
        Ok(if self.reverse { Box::new(rows.rev()) } else { Box::new(rows) })
    }

    /// By namespace, then ID, where the caller has one of the capabilities.
    pub fn jobs<'a>(&'a self, state: &'a State, any_of: &'a [Capability]) -> Result<Rows<'a, &'a Arc<JobRecord>>> {
        let parse = |token: &str| token.split_once('.').map(|(namespace, id)| JobKey::new(namespace, id));
        let keys = job_keys(self.call.namespace(), self.prefix());
        let rows = self.walk(Some(keys), parse, |keys| state.jobs_in(keys))?;
        let token =
            |record: &&Arc<JobRecord>| format!("{}.{}", record.job().spec.key.namespace, record.job().spec.key.id);
        Ok(Rows { rows, token }.keep(move |record| {
            let key = &record.job().spec.key;
            key.id.starts_with(self.prefix()) && self.call.may(&key.namespace, any_of)
        }))
    }

    /// By namespace, then path.
    pub fn variables<'a>(&'a self, state: &'a State) -> Result<Rows<'a, &'a Arc<SealedVariable>>> {
        let parse = |token: &str| token.split_once('.').map(|(namespace, path)| VariableKey::new(namespace, path));
        let keys = variable_keys(self.call.namespace(), self.prefix());
        let rows = self.walk(Some(keys), parse, |keys| state.variables_in(keys))?;
        let token = |row: &&Arc<SealedVariable>| format!("{}.{}", row.meta.namespace, row.meta.path);
        Ok(Rows { rows, token }
            .keep(|row| row.meta.path.starts_with(self.prefix()) && self.call.may_list_variable(&row.meta)))
    }

    /// By ID.
    pub fn nodes<'a>(&self, state: &'a State) -> Result<Rows<'a, &'a Arc<Node>>> {
        let rows = self.walk(ids_from::<NodeId>(self.prefix()), |id| id.parse().ok(), |ids| state.nodes_in(ids))?;
        Ok(Rows { rows, token: |node| node.info.id.to_string() })
    }

    /// Oldest first, or by ID if there is a prefix, as in Nomad.
    pub fn aged<'a, R: Aged>(&'a self, state: &'a State) -> Result<Rows<'a, &'a Arc<R>>> {
        let rows = if self.prefix().is_empty() {
            self.by_age(|ages| R::by_age(state, ages))?
        } else {
            let rows = self.walk(ids_from(self.prefix()), |id| id.parse().ok(), |ids| R::by_id(state, ids))?;
            Rows { rows, token: |row| row.id().to_string() }
        };
        Ok(rows.keep(|row| self.call.covers(&row.job().namespace)))
    }

    /// Like [`Self::aged`] for the rows that an index has found, but oldest first even with a prefix.
    pub fn aged_among<'a, R: Aged>(&'a self, found: impl Iterator<Item = &'a Arc<R>>) -> Result<Rows<'a, &'a Arc<R>>> {
        let age = |row: &Arc<R>| (row.create_index(), row.id());
        let rows = self.by_age(|ages| {
            let mut rows: Vec<_> = found.filter(|row| ages.contains(&age(row))).collect();
            rows.sort_by_cached_key(|row| age(row));
            rows.into_iter()
        })?;
        let ids = ids_from::<R::Id>(self.prefix());
        Ok(rows.keep(move |row| {
            ids.as_ref().is_some_and(|ids| ids.contains(&row.id())) && self.call.covers(&row.job().namespace)
        }))
    }

    fn by_age<'a, R: Aged, I: DoubleEndedIterator<Item = &'a Arc<R>> + 'a>(
        &self,
        rows_in: impl FnOnce(RangeInclusive<(Index, R::Id)>) -> I,
    ) -> Result<Rows<'a, &'a Arc<R>>> {
        let all = (0, 0.into())..=(Index::MAX, u128::MAX.into());
        let parse = |token: &str| token.split_once('.').and_then(|(age, id)| age.parse().ok().zip(id.parse().ok()));
        let rows = self.walk(Some(all), parse, rows_in)?;
        Ok(Rows { rows, token: |row| format!("{}.{}", row.create_index(), row.id()) })
    }

    /// By name. It sorts all of the rows for each page.
    pub fn named<'a, R: 'a>(&self, rows: impl Iterator<Item = R>, name: fn(&R) -> String) -> Result<Rows<'a, R>> {
        let mut rows: Vec<_> = rows.map(|row| (name(&row), row)).collect();
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        let names = self.prefix().to_owned()..=last_with(self.prefix());
        let within = |names: RangeInclusive<String>| {
            rows.into_iter().filter(move |(name, _)| names.contains(name)).map(|(_, row)| row)
        };
        Ok(Rows { rows: self.walk(Some(names), |token| Some(token.to_owned()), within)?, token: name })
    }
}

fn last_with(prefix: &str) -> String {
    format!("{prefix}{}", char::MAX)
}

/// The keys among which a namespace's jobs with this prefix lie; all keys for `*`.
pub fn job_keys(namespace: &str, prefix: &str) -> RangeInclusive<JobKey> {
    match namespace {
        "*" => JobKey::default()..=JobKey::new(&last_with(""), ""),
        _ => JobKey::new(namespace, prefix)..=JobKey::new(namespace, &last_with(prefix)),
    }
}

/// Like [`job_keys`].
pub fn variable_keys(namespace: &str, prefix: &str) -> RangeInclusive<VariableKey> {
    match namespace {
        "*" => VariableKey::default()..=VariableKey::new(&last_with(""), ""),
        _ => VariableKey::new(namespace, prefix)..=VariableKey::new(namespace, &last_with(prefix)),
    }
}

/// The IDs that start with a prefix; `None` if none can.
pub fn ids_from<I: From<u128>>(prefix: &str) -> Option<RangeInclusive<I>> {
    let digits = prefix.replace('-', "");
    let parse = |padded: String| u128::from_str_radix(&padded, 16).ok().map(I::from);
    let is_hex = digits.len() <= 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    Some(parse(format!("{digits:0<32}"))?..=parse(format!("{digits:f<32}"))?).filter(|_| is_hex)
}

/// A row that belongs to a job, and is listed in the order of creation.
pub trait Aged: Sized + 'static {
    type Id: Ord + From<u128> + FromStr + Display;

    fn id(&self) -> Self::Id;
    fn create_index(&self) -> Index;
    fn job(&self) -> &JobKey;
    fn by_id(state: &State, ids: RangeInclusive<Self::Id>) -> impl DoubleEndedIterator<Item = &Arc<Self>>;
    fn by_age(state: &State, ages: RangeInclusive<(Index, Self::Id)>) -> impl DoubleEndedIterator<Item = &Arc<Self>>;
}

macro_rules! aged {
    ($($row:ty: $id:ty, $by_id:ident, $by_age:ident, $($job:ident).+;)+) => {$(
        impl Aged for $row {
            type Id = $id;

            fn id(&self) -> $id {
                self.id
            }

            fn create_index(&self) -> Index {
                self.created.index
            }

            fn job(&self) -> &JobKey {
                &self.$($job).+
            }

            fn by_id(state: &State, ids: RangeInclusive<$id>) -> impl DoubleEndedIterator<Item = &Arc<Self>> {
                state.$by_id(ids)
            }

            fn by_age(state: &State, ages: RangeInclusive<(Index, $id)>) -> impl DoubleEndedIterator<Item = &Arc<Self>> {
                state.$by_age(ages)
            }
        }
    )+};
}

aged! {
    Allocation: AllocId, allocs_in, allocs_by_age, job.spec.key;
    Evaluation: EvalId, evals_in, evals_by_age, job;
    Deployment: DeploymentId, deployments_in, deployments_by_age, job;
}
