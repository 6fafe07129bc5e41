export const timelineTables = `
-- It has no index, since each would cost every message one more page to write. Queries scan it in slices.
CREATE TABLE timeline (
  seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, engine TEXT NOT NULL, event TEXT NOT NULL, decision TEXT NOT NULL,
  workspace TEXT, host TEXT, sender TEXT, recipient TEXT, exchangeId TEXT, detail TEXT NOT NULL, hash TEXT NOT NULL
);

-- A chain cannot show that it was cut short, so its ends are noted: the last row that retention removed, and the newest.
CREATE TABLE chain_ends (name TEXT PRIMARY KEY, seq INTEGER NOT NULL, hash TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO chain_ends VALUES ('base', 0, ''), ('head', 0, '');
`
