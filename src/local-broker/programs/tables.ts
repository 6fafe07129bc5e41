export const programTables = `
CREATE TABLE programs (nameKey TEXT PRIMARY KEY, definition TEXT NOT NULL) WITHOUT ROWID;

-- What it takes to resume a session ("recipe"), and how far its program has got ("progress").
CREATE TABLE launches (sessionId TEXT PRIMARY KEY, recipe TEXT NOT NULL, progress TEXT NOT NULL);

-- Prompts that wait for their session to be idle.
CREATE TABLE prompts (id INTEGER PRIMARY KEY, sessionId TEXT NOT NULL, text TEXT NOT NULL, author TEXT NOT NULL);

-- A worker is reminded once for each brief or steer, whose number is "instruction".
CREATE TABLE reminders (exchangeId TEXT PRIMARY KEY, instruction INTEGER NOT NULL, stage TEXT NOT NULL) WITHOUT ROWID;
`
