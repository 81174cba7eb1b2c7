-- How the last rebuild ended, as JSON. Null if none has begun, or if `attempted` is all that is known.
ALTER TABLE reclaimed ADD COLUMN attempt TEXT;

-- What each reclaimed output was. Apart from its record, which every hook reads.
CREATE TABLE notes (
    path BLOB PRIMARY KEY,
    notes BLOB NOT NULL -- JSON, compressed with zlib
) STRICT;

CREATE TRIGGER notes_go_with_their_record AFTER DELETE ON reclaimed
BEGIN
    DELETE FROM notes WHERE path = old.path;
END;

-- The trees that a session has besides the one in `folder`, as a JSON list.
ALTER TABLE sessions ADD COLUMN more_trees TEXT;

-- The entries of a run that are too many for its receipt. Those of one part are alike.
CREATE TABLE run_parts (
    part INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    batch INTEGER, -- Null if it was written with the receipt
    count INTEGER NOT NULL,
    sum TEXT NOT NULL, -- JSON: the first item, with the bytes of all
    items BLOB NOT NULL -- a line of JSON for each, compressed with zstd
) STRICT;

CREATE INDEX parts_by_run ON run_parts (run, batch);
