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
