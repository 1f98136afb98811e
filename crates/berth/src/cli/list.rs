//! What every list shares: its format, `-filter` and paging.

use std::process::ExitCode;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::api::{Answer, Request};
use super::layout::{clean, shell_word};
use super::{Exit, Format};

#[derive(clap::Args, Default)]
#[group(skip)]
pub struct List {
    #[command(flatten)]
    pub format: Format,
    /// List only what matches, such as 'Status == "running"'
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<String>,
    /// List at most this many
    #[arg(long, value_name = "N")]
    per_page: Option<u32>,
    /// Start where an earlier page ended
    #[arg(long, value_name = "TOKEN")]
    page_token: Option<String>,
}

impl List {
    pub fn plain(format: Format) -> Self {
        Self { format, ..Self::default() }
    }

    /// For a command that lists only when it is given no ID.
    pub fn refuse_for_one(&self) -> anyhow::Result<()> {
        let narrows = self.filter.is_some() || self.per_page.is_some() || self.page_token.is_some();
        anyhow::ensure!(!narrows, "-filter, -per-page and -page-token apply to the list, and cannot go with an ID");
        Ok(())
    }

    pub async fn show<T: Serialize + DeserializeOwned>(
        &self,
        request: Request<'_>,
        table: impl FnOnce(&[T]) -> String,
    ) -> Exit {
        let page = self.fetch(request).await?;
        self.print(&page, table(&page.value))
    }

    pub async fn fetch<T: DeserializeOwned>(&self, request: Request<'_>) -> anyhow::Result<Answer<Vec<T>>> {
        let request = request.maybe("filter", self.filter.as_ref()).maybe("per_page", self.per_page);
        request.maybe("next_token", self.page_token.as_ref()).answer().await
    }

    pub fn print<T: Serialize>(&self, page: &Answer<Vec<T>>, table: String) -> Exit {
        self.format.show(&page.value, |_| table)?;
        if let Some(token) = &page.next_token {
            errln!("\nResults have been paginated. For the next page, add: -page-token {}", shell_word(&clean(token)));
        }
        Ok(ExitCode::SUCCESS)
    }
}
