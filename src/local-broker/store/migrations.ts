import { delegationTables } from '../delegation/tables.js'
import { programTables } from '../programs/tables.js'
import { timelineTables } from '../timeline/tables.js'

const coreTables = `
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE tokens (hash TEXT PRIMARY KEY, viewOnly INTEGER NOT NULL, createdAt INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE workspaces (
  id TEXT PRIMARY KEY, name TEXT NOT NULL, nameKey TEXT NOT NULL UNIQUE, folder TEXT NOT NULL UNIQUE, scope TEXT NOT NULL
);

CREATE TABLE sessions (
  id TEXT PRIMARY KEY, workspaceId TEXT, kind TEXT NOT NULL, program TEXT, nickname TEXT, nicknameKey TEXT UNIQUE,
  title TEXT NOT NULL, folder TEXT NOT NULL, state TEXT NOT NULL, stateNote TEXT, parentId TEXT, branch TEXT,
  confined INTEGER NOT NULL, tokenHash TEXT UNIQUE, createdAt INTEGER NOT NULL, updatedAt INTEGER NOT NULL
);
CREATE INDEX sessions_by_parent ON sessions (parentId) WHERE parentId IS NOT NULL;

CREATE TABLE links (
  role TEXT NOT NULL, hostId TEXT NOT NULL, name TEXT NOT NULL, grant TEXT NOT NULL, addresses TEXT NOT NULL,
  lastSeen INTEGER, PRIMARY KEY (role, hostId)
) WITHOUT ROWID;
CREATE TABLE invites (secretHash TEXT PRIMARY KEY, grant TEXT NOT NULL, expiresAt INTEGER NOT NULL) WITHOUT ROWID;

-- An end on another host has a null session id, and is described in "remote".
CREATE TABLE exchanges (
  id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, title TEXT NOT NULL, requesterId TEXT, workerId TEXT,
  hostId TEXT, remote TEXT, digest TEXT, state TEXT NOT NULL, open INTEGER NOT NULL, stuck INTEGER NOT NULL,
  createdAt INTEGER NOT NULL, updatedAt INTEGER NOT NULL, position INTEGER PRIMARY KEY
);
CREATE INDEX exchanges_by_requester ON exchanges (requesterId, open) WHERE requesterId IS NOT NULL;
CREATE INDEX exchanges_by_worker ON exchanges (workerId, open) WHERE workerId IS NOT NULL;
CREATE INDEX open_exchanges ON exchanges (hostId) WHERE open = 1;

-- "marks" holds what bears on the state, and stands before the content so that a fold never reads that.
CREATE TABLE entries (
  position INTEGER PRIMARY KEY, exchangeId TEXT NOT NULL, side TEXT NOT NULL, seq INTEGER NOT NULL,
  saw INTEGER NOT NULL, kind TEXT NOT NULL, time INTEGER NOT NULL, voided INTEGER NOT NULL, progress TEXT NOT NULL,
  outbound TEXT, callKey TEXT, folder TEXT, marks TEXT, parcel TEXT, details TEXT, text TEXT NOT NULL,
  UNIQUE (exchangeId, side, seq)
);
CREATE INDEX outbound_entries ON entries (outbound) WHERE outbound IS NOT NULL;
CREATE UNIQUE INDEX entries_by_call ON entries (callKey) WHERE callKey IS NOT NULL;

-- The calls that repeated an open request, and so stand for its brief too.
CREATE TABLE repeats (callKey TEXT PRIMARY KEY, entry INTEGER NOT NULL) WITHOUT ROWID;

-- What is owed to a session. A row goes once its reader has it.
CREATE TABLE inbox (
  id INTEGER PRIMARY KEY AUTOINCREMENT, sessionId TEXT NOT NULL, exchangeId TEXT, entry INTEGER, kind TEXT NOT NULL,
  wakes INTEGER NOT NULL, notices INTEGER NOT NULL, takenBy TEXT, time INTEGER NOT NULL, note TEXT
);
CREATE INDEX inbox_by_session ON inbox (sessionId, takenBy);

CREATE TABLE withheld (
  id TEXT PRIMARY KEY, exchangeId TEXT, kind TEXT NOT NULL, sender TEXT NOT NULL, recipient TEXT NOT NULL,
  snippet TEXT NOT NULL, score REAL NOT NULL, time INTEGER NOT NULL, status TEXT NOT NULL, filesId TEXT,
  message TEXT NOT NULL
);
CREATE INDEX held_messages ON withheld (exchangeId) WHERE status = 'held';
`

/** Step N takes a store from format N to N + 1. A released step never changes: add one. */
export const migrations: string[] = [coreTables + timelineTables + programTables + delegationTables]
