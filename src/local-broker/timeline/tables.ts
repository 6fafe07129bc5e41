export const timelineTables = `
CREATE TABLE timeline (
  seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, engine TEXT NOT NULL, event TEXT NOT NULL, decision TEXT NOT NULL,
  workspace TEXT, host TEXT, sender TEXT, recipient TEXT, exchangeId TEXT, detail TEXT NOT NULL
);
`
