export const delegationTables = `
-- What a delegation's exchange does not say. "implicit" holds a last answer until it has been delivered.
CREATE TABLE delegations (exchangeId TEXT PRIMARY KEY, plan TEXT NOT NULL, childTurn INTEGER, implicit TEXT, note TEXT);

-- The work that an exchange was started for.
CREATE TABLE origins (exchangeId TEXT PRIMARY KEY, forId TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX origins_by_work ON origins (forId);

-- A row is written before git is asked, and outlives its worktree, so that no name is used twice.
CREATE TABLE worktrees (path TEXT PRIMARY KEY, sessionId TEXT NOT NULL, stage TEXT NOT NULL, record TEXT NOT NULL);
CREATE INDEX worktrees_by_session ON worktrees (sessionId);

CREATE TABLE approvals (
  id TEXT PRIMARY KEY, callKey TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, sessionId TEXT NOT NULL, agentId TEXT,
  forId TEXT, askId TEXT, status TEXT NOT NULL, summary TEXT NOT NULL, reason TEXT, subject TEXT NOT NULL,
  time INTEGER NOT NULL
);
CREATE INDEX pending_approvals ON approvals (sessionId) WHERE status = 'pending';

-- "holder" is a session, a lasting agent or a workspace. "source" is the permission of the agent that gave this one.
CREATE TABLE permissions (
  id TEXT PRIMARY KEY, holder TEXT NOT NULL, kind TEXT NOT NULL, agentId TEXT, term TEXT NOT NULL, source TEXT,
  time INTEGER NOT NULL
);

CREATE TABLE agents (
  id TEXT PRIMARY KEY, name TEXT NOT NULL, nameKey TEXT NOT NULL, role TEXT NOT NULL, instructions TEXT NOT NULL,
  program TEXT NOT NULL, model TEXT, lifetime TEXT NOT NULL, ownerId TEXT, workspaceId TEXT, sessionId TEXT
);
CREATE TABLE agent_sessions (sessionId TEXT PRIMARY KEY, agentId TEXT NOT NULL) WITHOUT ROWID;
`
