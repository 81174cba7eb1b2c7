//! A list that a forge hands out a page at a time.

use serde::de::DeserializeOwned;

use super::client::Client;
use super::failure::Failure;

/// How many pages of one list are read in a run.
pub(super) const MOST_PAGES: usize = 2_000;

pub(super) struct Page<T> {
    pub(super) entries: Vec<T>,
    pub(super) has_more: bool,
}

pub(super) struct Pages {
    /// The first page's address, which has a query.
    first: String,
    /// The number and the address of the page that the last reply linked to.
    linked: Option<(usize, String)>,
}

impl Pages {
    pub(super) fn new(first: String) -> Self {
        Self { linked: Some((1, first.clone())), first }
    }

    /// Pages are numbered from 1.
    pub(super) fn read<T: DeserializeOwned>(
        &mut self,
        client: &mut Client,
        number: usize,
    ) -> Result<Page<T>, Failure> {
        let linked = self.linked.take().filter(|(its, _)| *its == number);
        let address = linked.map_or_else(|| format!("{}&page={number}", self.first), |it| it.1);
        let reply = client.get(&address)?;
        // Forgejo leaves a null where it could not describe an entry.
        let entries: Vec<Option<T>> =
            serde_json::from_slice(&reply.body).map_err(|_| Failure::Malformed)?;
        let link = reply.header("link").and_then(|links| {
            let next = links.split('<').find(|link| link.contains("rel=\"next\""))?;
            next.split('>').next()
        });
        let total = reply.header("x-total-count").and_then(|total| total.parse::<usize>().ok());
        let seen_at_least = entries.len().saturating_mul(number);
        let has_more = link.is_some()
            || reply.header("x-next-page").is_some_and(|page| !page.is_empty())
            || (!entries.is_empty() && total.is_some_and(|total| seen_at_least < total));
        // A forge behind a proxy may know itself by another name. Its pages are then asked for by number.
        self.linked = link.and_then(|link| Some((number + 1, client.own(link)?)));
        Ok(Page { entries: entries.into_iter().flatten().collect(), has_more })
    }

    /// The whole list, which is empty if there is no such thing.
    pub(super) fn read_all<T: DeserializeOwned>(
        mut self,
        client: &mut Client,
    ) -> Result<Vec<T>, Failure> {
        let mut all = Vec::new();
        for number in 1..=MOST_PAGES {
            let page = match self.read(client, number) {
                Err(Failure::NotFound) if number == 1 => return Ok(all),
                page => page?,
            };
            all.extend(page.entries);
            if !page.has_more {
                return Ok(all);
            }
        }
        Err(Failure::EndlessList)
    }
}
