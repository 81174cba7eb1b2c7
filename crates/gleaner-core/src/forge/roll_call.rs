//! Whether each forge answers, for `doctor`.

use std::collections::BTreeMap;

use super::client::Client;
use super::failure::Failure;
use super::pulls::Project;
use super::remote::Place;
use super::{Forges, Remote};
use crate::git::Git;
use crate::model::{ItemError, ItemResult};

/// A project may have been deleted, or be private. That says nothing of its forge, if another shows.
const MOST_PROJECTS: usize = 5;

impl Forges<'_> {
    /// By host, for the forges that these remotes lead to.
    pub(crate) fn roll_call<'g>(
        &self,
        remotes: impl Iterator<Item = (Git<'g>, Remote)>,
    ) -> BTreeMap<String, ItemResult<()>> {
        let mut by_host: BTreeMap<String, Vec<Place>> = BTreeMap::new();
        for place in remotes.filter_map(|(git, remote)| self.locate(git, &remote)) {
            by_host.entry(place.host.clone()).or_default().push(place);
        }
        by_host.into_iter().map(|(host, places)| (host, self.call(&places))).collect()
    }

    /// Asks what a run asks first. `places` are all on one host.
    fn call(&self, places: &[Place]) -> ItemResult<()> {
        let Place { host, forge, .. } = &places[0];
        let error = |cause| ItemError::Forge { host: host.clone(), cause };
        let mut client = Client::new(self.env, self.notebook, forge, host)
            .map_err(|failure| error(failure.to_string()))?;
        let mut answer = Ok(());
        for Place { address, .. } in places.iter().take(MOST_PROJECTS) {
            let failure = Project::new(&mut client, forge.kind, address).closed_page(1).err();
            answer = failure
                .as_ref()
                .map_or(Ok(()), |it| Err(error(it.explain(address, client.tokens()))));
            if !matches!(failure, Some(Failure::NotFound)) {
                break;
            }
        }
        answer
    }
}
