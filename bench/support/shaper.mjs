import { connect, createServer } from 'node:net'

// A TCP proxy that adds delay and a rate limit, shared by its connections as a link's is. It has no loss or slow start.
const [targetPort, roundTripMs, megabits] = process.argv.slice(2).map(Number)
const bytesPerMs = (megabits * 1e6) / 8000
const mostQueued = bytesPerMs * (roundTripMs / 2 + 20)
const freeAt = { up: 0, down: 0 }

function shape(from, to, direction) {
  const queue = []
  let queued = 0
  let isWaiting = false
  const drain = () => {
    while (queue.length > 0 && queue[0].due <= performance.now()) {
      const { chunk } = queue.shift()
      queued -= chunk?.length ?? 0
      if (chunk) to.write(chunk)
      else to.end()
    }
    if (queued < mostQueued && !to.writableNeedDrain) from.resume()
    isWaiting = queue.length > 0
    if (isWaiting) setTimeout(drain, queue[0].due - performance.now())
  }
  const add = (chunk) => {
    freeAt[direction] = Math.max(freeAt[direction], performance.now()) + (chunk?.length ?? 0) / bytesPerMs
    queue.push({ chunk, due: freeAt[direction] + roundTripMs / 2 })
    queued += chunk?.length ?? 0
    if (queued >= mostQueued || to.writableNeedDrain) from.pause()
    if (!isWaiting) drain()
  }
  from.on('data', add).on('end', () => add(undefined))
  from.on('error', () => to.destroy())
  to.on('drain', () => queued < mostQueued && from.resume())
}

const socketOptions = { noDelay: true, allowHalfOpen: true, highWaterMark: 1 << 20 }
const server = createServer(socketOptions, (client) => {
  const target = connect({ ...socketOptions, port: targetPort, host: '127.0.0.1' })
  shape(client, target, 'up')
  shape(target, client, 'down')
}).listen(0, '127.0.0.1', () => process.send(server.address().port))
process.on('disconnect', () => process.exit())
