import type { Feature } from '../operation.js'
import { contextReply, followsToolCall, hookSchema } from '../programs/hooks.js'
import { launcherOf } from '../programs/launcher.js'
import { needsPersonOf } from './alerts.js'
import { holdFirstTurns } from './first-turn.js'
import { loopLimitOf } from './loop-limit.js'
import { remindersOf } from './reminders.js'
import { wakerOf } from './waker.js'

/** Joins what programs report to what their sessions are owed. */
export const wakingFeature: Feature = {
  start(broker) {
    const launcher = launcherOf(broker)
    const waker = wakerOf(broker)
    const reminders = remindersOf(broker)
    const loopLimit = loopLimitOf(broker)
    const needsPerson = needsPersonOf(broker)
    const holdOf = holdFirstTurns(broker)

    broker.doors.add('hook', ({ hello, session, socket }) => {
      const caller = session()
      const hook = hookSchema.safeParse(hello).data
      let output: object | undefined
      if (caller && hook && launcher.runner.speaksFor(caller.id, hook)) {
        output = launcher.runner.hook(caller.id, hook)
        const notice = followsToolCall(hook) && waker.midTurnNotice(caller.id)
        if (notice) output = contextReply(hook, notice)
      }
      const held = caller && hook && holdOf(caller.id, hook)
      void Promise.resolve(held).then(() => socket.end(`${JSON.stringify({ output })}\n`))
      return undefined
    })
    broker.pipeline.hooks.push({ check: (sender, draft) => loopLimit.check(sender, draft) })

    broker.events.on('owed', (sessionId) => {
      if (!launcher.records.progress(sessionId)) return
      waker.consider(sessionId)
      needsPerson.review(sessionId)
    })
    broker.events.on('session', (session, before) => {
      if (session.state === before?.state) return
      waker.stateChanged(session.id)
      needsPerson.review(session.id)
    })
    broker.events.on('entry', (exchange, _entry, before) => {
      if (before.open && !exchange.open && exchange.workerId && launcher.agent(exchange.workerId)) {
        reminders.forget(exchange.id)
        waker.consider(exchange.workerId)
      }
    })
    launcher.events.on('prompt', (sessionId) => waker.consider(sessionId))
    launcher.events.on('turnStart', (sessionId, by) => by === 'person' && loopLimit.reset(sessionId))
    launcher.events.on('turnEnd', (sessionId, end) => {
      reminders.turnEnded(sessionId, end)
      waker.consider(sessionId)
    })
    launcher.events.on('exit', (sessionId) => reminders.exited(sessionId))

    for (const { id, state } of broker.sessions.all()) if (state !== 'archived') waker.consider(id)
    return () => {
      waker.close()
      needsPerson.close()
    }
  },
}
