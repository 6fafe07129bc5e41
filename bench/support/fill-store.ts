import { Home } from '../../dist/local-broker/home.js'
import { TEXT } from './talk.js'

/** Writes answered requests between two sessions into a stopped broker's store, through the broker's own commit. */
export async function fillStore(home: string, requesterId: string, workerId: string, messages: number): Promise<void> {
  const { startDaemon } = await import('../../dist/cli/daemon.js')
  const { newId } = await import('../../dist/model/ids.js')
  const { broker, stop } = await startDaemon(new Home(home), {})
  const { store, exchanges, pipeline } = broker
  for (let written = 0; written < messages; await new Promise(setImmediate)) {
    store.transaction(() => {
      for (const end = Math.min(messages, written + 5000); written < end; written += 2) {
        const fields = {
          id: newId('x'),
          kind: 'request',
          title: TEXT,
          requesterId,
          workerId,
          hostId: null,
          remote: null,
          digest: null,
        }
        const exchange = exchanges.create(fields)
        pipeline.write(exchange, 'requester', { kind: 'brief', text: TEXT }, { callKey: newId('call') })
        pipeline.write(exchange, 'worker', { kind: 'deliver', text: TEXT }, { callKey: newId('call') })
        store.run('DELETE FROM inbox')
      }
    })
  }
  await stop()
}
