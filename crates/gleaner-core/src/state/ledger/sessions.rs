//! The table of sessions.

use std::time::Duration;

use gleaner_fs::Process;
use rusqlite::{Connection, Row, named_params};
use serde::{Deserialize, Serialize};

use super::{Ledger, blob, from_json, milliseconds, path_from, time_from, to_json};
use crate::model::Result;
use crate::state::lease::{ANY_BRANCH, Image, Lease, LeasedTree, Phase};

impl Ledger {
    /// The oldest first.
    pub(crate) fn leases(&self) -> Result<Vec<Lease>> {
        self.read(|connection| {
            connection
                .prepare("SELECT * FROM sessions ORDER BY number")?
                .query_map([], lease_from)?
                .collect()
        })
    }

    pub(crate) fn lease(&self, id: &str) -> Result<Option<Lease>> {
        self.read(|connection| {
            let mut query = connection
                .prepare("SELECT * FROM sessions WHERE id = ? ORDER BY number DESC LIMIT 1")?;
            query.query_map([id], lease_from)?.next().transpose()
        })
    }

    /// Adds a lease that has no number yet, or replaces the one with its number.
    pub(crate) fn save_lease(&self, lease: &Lease) -> Result<()> {
        self.write(|connection| save(connection, lease))
    }

    /// Notes when these leases' processes were first found dead, unless they have changed meanwhile.
    pub(crate) fn note_deaths(&self, leases: &[&Lease]) -> Result<()> {
        self.write(|connection| {
            let mut update = connection.prepare(
                "UPDATE sessions SET phase = 'found-dead', phase_since = ?
                 WHERE number = ? AND phase = 'active' AND pid = ? AND heartbeat = ?",
            )?;
            for lease in leases {
                let pid = lease.holder.as_ref().map(|holder| holder.pid);
                update.execute((
                    milliseconds(lease.phase_since),
                    lease.number,
                    pid,
                    milliseconds(lease.heartbeat),
                ))?;
            }
            Ok(())
        })
    }

    pub(crate) fn forget_leases(&self, leases: &[&Lease]) -> Result<()> {
        self.write(|connection| {
            let mut delete = connection.prepare("DELETE FROM sessions WHERE number = ?")?;
            leases.iter().try_for_each(|lease| delete.execute([lease.number]).map(drop))
        })
    }
}

const PHASES: [(Phase, &str); 4] = [
    (Phase::Active, "active"),
    (Phase::FoundDead, "found-dead"),
    (Phase::Paused, "paused"),
    (Phase::Ended, "ended"),
];

fn save(connection: &Connection, lease: &Lease) -> rusqlite::Result<()> {
    let holder = lease.holder.as_ref();
    let values = named_params! {
        ":number": lease.number,
        ":id": lease.id,
        ":folder": blob(&lease.folder),
        ":tree_identity": lease.tree_identity,
        ":repository": lease.repository.as_deref().map(blob),
        ":more_trees": to_json(&lease.more_trees.iter().map(StoredTree::from).collect::<Vec<_>>()),
        ":branches": to_json(&lease.branches),
        ":check_command": lease.check,
        ":image": lease.image.as_ref().map(|image| blob(&image.path)),
        ":image_existed": lease.image.as_ref().is_some_and(|image| image.existed),
        ":ttl": lease.ttl.map(|ttl| i64::try_from(ttl.as_millis()).unwrap_or(i64::MAX)),
        ":started": milliseconds(lease.started),
        ":heartbeat": milliseconds(lease.heartbeat),
        ":phase": PHASES.iter().find(|(phase, _)| *phase == lease.phase).map(|(_, name)| name),
        ":phase_since": milliseconds(lease.phase_since),
        ":pid": holder.map(|holder| holder.pid),
        ":process_started": holder.map(|holder| holder.started.cast_signed()),
        ":process_boot": holder.map(|holder| &holder.boot),
        ":process_namespace": holder.map(|holder| &holder.namespace),
    };
    let names = values.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    let statement =
        format!("INSERT OR REPLACE INTO sessions ({}) VALUES ({names})", names.replace(':', ""));
    connection.execute(&statement, values).map(drop)
}

/// A part of a row that cannot be read is given the value that keeps the most, so that one bad row
/// holds its own tree and branches and not everything.
fn lease_from(row: &Row) -> rusqlite::Result<Lease> {
    let path = |column| row.get::<_, Option<Vec<u8>>>(column).map(|blob| blob.map(path_from));
    let holder = |pid| {
        Ok::<_, rusqlite::Error>(Process {
            pid,
            started: row.get::<_, i64>("process_started")?.cast_unsigned(),
            boot: row.get("process_boot")?,
            namespace: row.get("process_namespace")?,
        })
    };
    let text = |column| {
        let bytes = row.get_ref(column)?.as_bytes_or_null()?;
        Ok::<_, rusqlite::Error>(bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
    };
    let mut damage = Vec::new();
    let branches = from_json(row, "branches").unwrap_or_else(|_| {
        damage.push("branches");
        vec![ANY_BRANCH.to_owned()]
    });
    let more_trees = match text("more_trees") {
        Ok(Some(json)) => serde_json::from_str::<Vec<StoredTree>>(&json).map_or_else(
            |_| {
                damage.push("trees");
                vec![LeasedTree::awaited("/".into())]
            },
            |trees| trees.into_iter().map(LeasedTree::from).collect(),
        ),
        // The first format has no such column.
        Ok(None) | Err(rusqlite::Error::InvalidColumnName(_)) => Vec::new(),
        Err(error) => return Err(error),
    };
    let named = text("phase")?.unwrap_or_default();
    let phase = PHASES.iter().find(|(_, name)| *name == named).map(|(phase, _)| *phase);
    let holder = row.get::<_, Option<u32>>("pid").and_then(|pid| pid.map(holder).transpose());
    // A pause is the one state that only the user ends.
    let (phase, holder) = match (phase, holder) {
        (Some(phase), Ok(holder)) => (phase, holder),
        (Some(phase), Err(_)) if phase != Phase::Active => (phase, None),
        (_, holder) => {
            damage.push("state");
            (Phase::Paused, holder.ok().flatten())
        }
    };
    let existed = row.get("image_existed")?;
    Ok(Lease {
        number: row.get("number")?,
        id: text("id")?.unwrap_or_default(),
        folder: path_from(row.get("folder")?),
        tree_identity: text("tree_identity")?,
        repository: path("repository")?,
        more_trees,
        branches,
        check: text("check_command")?,
        image: path("image")?.map(|path| Image { path, existed }),
        ttl: row.get::<_, Option<i64>>("ttl")?.map(|ttl| Duration::from_millis(ttl.unsigned_abs())),
        started: time_from(row.get("started")?),
        heartbeat: time_from(row.get("heartbeat")?),
        phase,
        phase_since: time_from(row.get("phase_since")?),
        holder,
        damage,
    })
}

/// Paths are bytes, since they need not be UTF-8.
#[derive(Serialize, Deserialize)]
struct StoredTree {
    path: Vec<u8>,
    identity: String,
    repository: Option<Vec<u8>>,
}

impl From<&LeasedTree> for StoredTree {
    fn from(tree: &LeasedTree) -> Self {
        let repository = tree.repository.as_deref().map(|path| blob(path).to_vec());
        Self { path: blob(&tree.path).to_vec(), identity: tree.identity.clone(), repository }
    }
}

impl From<StoredTree> for LeasedTree {
    fn from(StoredTree { path, identity, repository }: StoredTree) -> Self {
        Self { path: path_from(path), identity, repository: repository.map(path_from) }
    }
}
