import type { Store } from '../store/store.js'
import type { Facts, Launch } from './adapter.js'
import type { Prompter } from './agent.js'

/** How a session's program is started, the first time and every time after. */
export type Recipe = Pick<Launch, 'env' | 'args' | 'instructions' | 'model'>

export interface Progress {
  /** What the next launch opens. Absent while there is nothing that the program could resume. */
  conversation?: Launch['conversation']
  /** Whether a program was started and has not been seen to exit. */
  running: boolean
  inTurn: boolean
  /** How many turns have begun. */
  turns: number
  lastAnswer?: string
  /** What its terminal showed when it last exited. */
  lastOutput?: string
  facts: Facts
}

export interface QueuedPrompt {
  id: number
  text: string
  author: Prompter
}

/** What is stored about each session that the broker runs. */
export class LaunchRecords {
  constructor(private readonly store: Store) {}

  create(sessionId: string, recipe: Recipe, conversation: Progress['conversation']): void {
    const progress: Progress = { conversation, running: false, inTurn: false, turns: 0, facts: {} }
    this.store.insert('launches', { sessionId, recipe: JSON.stringify(recipe), progress: JSON.stringify(progress) })
  }

  recipe(sessionId: string): Recipe | undefined {
    return this.read('recipe', sessionId)
  }

  progress(sessionId: string): Progress | undefined {
    return this.read('progress', sessionId)
  }

  changeRecipe(sessionId: string, changes: Partial<Recipe>): void {
    this.write('recipe', sessionId, changes)
  }

  advance(sessionId: string, changes: Partial<Progress>): void {
    this.write('progress', sessionId, changes)
  }

  /** The session whose program has this conversation open, or would resume it. */
  holdersOf(conversationId: string): string[] {
    const sql = `SELECT sessionId FROM launches
      WHERE progress ->> '$.conversation.id' = ? AND progress ->> '$.conversation.fork' IS NULL`
    return this.store.all<{ sessionId: string }>(sql, conversationId).map(({ sessionId }) => sessionId)
  }

  queuePrompt(sessionId: string, text: string, author: Prompter): void {
    this.store.insert('prompts', { sessionId, text, author })
  }

  nextPrompt(sessionId: string): QueuedPrompt | undefined {
    return this.store.get('SELECT id, text, author FROM prompts WHERE sessionId = ? ORDER BY id LIMIT 1', sessionId)
  }

  dropPrompt({ id }: QueuedPrompt): void {
    this.store.run('DELETE FROM prompts WHERE id = ?', id)
  }

  dropPrompts(sessionId: string): void {
    this.store.run('DELETE FROM prompts WHERE sessionId = ?', sessionId)
  }

  private read<Value>(column: 'recipe' | 'progress', sessionId: string): Value | undefined {
    const row = this.store.get<{ json: string }>(
      `SELECT ${column} AS json FROM launches WHERE sessionId = ?`,
      sessionId,
    )
    return row && JSON.parse(row.json)
  }

  private write(column: 'recipe' | 'progress', sessionId: string, changes: object): void {
    const json = JSON.stringify({ ...this.read<object>(column, sessionId), ...changes })
    this.store.run(`UPDATE launches SET ${column} = ? WHERE sessionId = ?`, json, sessionId)
  }
}
