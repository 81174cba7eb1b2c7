-- Paths are blobs, since they need not be UTF-8. Times are milliseconds since the epoch.

CREATE TABLE pins (
    path BLOB NOT NULL,
    branch TEXT NOT NULL, -- empty for a pin on the path itself
    identity TEXT, -- by which a pinned tree is known after it has been moved
    created INTEGER NOT NULL,
    PRIMARY KEY (path, branch)
) STRICT;

CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    created INTEGER NOT NULL,
    eventful INTEGER NOT NULL,
    receipt TEXT NOT NULL -- JSON, without the items that were kept
) STRICT;

-- A harness may use an id again once its session has ended; the latest row is the current one.
CREATE TABLE sessions (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    folder BLOB NOT NULL, -- the tree, or where the session was started
    tree_identity TEXT, -- null if it has no tree
    repository BLOB,
    branches TEXT NOT NULL, -- a JSON list
    check_command TEXT,
    image BLOB,
    image_existed INTEGER NOT NULL,
    ttl INTEGER,
    started INTEGER NOT NULL,
    heartbeat INTEGER NOT NULL,
    phase TEXT NOT NULL CHECK (phase IN ('active', 'found-dead', 'paused', 'ended')),
    phase_since INTEGER NOT NULL,
    pid INTEGER,
    process_started INTEGER,
    process_boot TEXT,
    process_namespace TEXT
) STRICT;
CREATE INDEX sessions_by_id ON sessions (id);

-- Outputs that were removed, and are not known to be back.
CREATE TABLE reclaimed (
    path BLOB PRIMARY KEY,
    tree BLOB NOT NULL,
    rule TEXT NOT NULL,
    marks TEXT NOT NULL, -- a JSON list
    bytes INTEGER NOT NULL,
    removed INTEGER NOT NULL,
    attempted INTEGER NOT NULL -- a rebuild began, so what stands there may be half made
) STRICT;

-- The merged pull requests of each project, so that a forge is asked only for news.
CREATE TABLE forge_memory (
    project TEXT PRIMARY KEY,
    written INTEGER NOT NULL,
    memory TEXT NOT NULL -- JSON
) STRICT;

-- Where each cache's project was mounted, unless that is the home's own volume.
CREATE TABLE project_mounts (
    project BLOB PRIMARY KEY,
    mount BLOB NOT NULL
) STRICT;
