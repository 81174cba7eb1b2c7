-- Paths are blobs, since they need not be UTF-8. Times are milliseconds since the epoch.

CREATE TABLE pins (
    path BLOB NOT NULL,
    branch TEXT NOT NULL, -- empty for a pin on the path itself
    created INTEGER NOT NULL,
    PRIMARY KEY (path, branch)
) STRICT;

CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    created INTEGER NOT NULL,
    eventful INTEGER NOT NULL,
    receipt TEXT NOT NULL -- JSON, without the items that were kept
) STRICT;
